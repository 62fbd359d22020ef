"""Finds and draws the Pareto front of a search's candidates: quality against cost."""

import io
from collections.abc import Mapping, Sequence

from qassay._results.evaluation import ObjectiveDescription
from qassay._search.records import SearchScore

# An error below this is rounding, and zero has no place on a logarithmic axis.
_FLOOR = 1e-12
_LOGARITHMIC_RATIO = 30
_GREY, _BLUE, _ORANGE = "#9aa5b1", "#1f5fa8", "#e07b00"


def find_front(
    scores: Mapping[int, SearchScore], objectives: Sequence[ObjectiveDescription]
) -> list[int]:
    """Returns the candidates that no other beats on both objectives, from the best cost on.

    Quality beyond a threshold is worth nothing, so the first to meet one is the last.
    """
    quality, cost = (1 if found.direction == "minimize" else -1 for found in objectives[:2])
    front: list[int] = []
    for number in sorted(
        scores, key=lambda n: (cost * scores[n].cost, quality * scores[n].quality)
    ):
        score = scores[number]
        if not front or quality * (scores[front[-1]].quality - score.quality) > _FLOOR:
            front.append(number)
        if score.meets_threshold:
            break
    return front


def draw_front(
    scores: Mapping[int, SearchScore],
    objectives: Sequence[ObjectiveDescription],
    *,
    champion: int | None,
    threshold: float | None,
    title: str,
    note: str,
) -> bytes:
    """Returns a PNG of the candidates, with the front, the start and the champion marked.

    Args:
        threshold: The worst quality that is good enough, if there is one.
        note: Goes in the file, and is not drawn.
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    qualities = [score.quality for score in scores.values()]
    shown = [*qualities, threshold] if threshold else qualities
    is_logarithmic = min(shown) >= 0 and max(shown) > _LOGARITHMIC_RATIO * max(min(shown), _FLOOR)

    def points(numbers: Sequence[int]) -> tuple[list[float], list[float]]:
        heights = [scores[number].quality for number in numbers]
        heights = [max(height, _FLOOR) for height in heights] if is_logarithmic else heights
        return [scores[number].cost for number in numbers], heights

    # Fixed margins and plain labels, since measuring text would take longer than a small search.
    figure = Figure(figsize=(7.5, 5))
    figure.subplots_adjust(left=0.14, right=0.97, bottom=0.18, top=0.93)
    axes = figure.add_subplot()
    label = f"Scored in full ({len(scores):,})"
    axes.plot(*points(list(scores)), ".", color=_GREY, alpha=0.5, label=label)
    front = points(find_front(scores, objectives))
    axes.plot(*front, "o-", color=_BLUE, drawstyle="steps-post", markersize=5, label="Front")
    axes.plot(*points([0]), "ks", markersize=10, fillstyle="none", label="Start")
    if champion is not None:
        axes.plot(*points([champion]), "*", color=_ORANGE, markersize=16, label="Champion")
    if threshold:
        axes.axhline(threshold, color="black", linestyle=":", linewidth=1, label="Threshold")
    quality, cost = map(_axis_label, objectives[:2])
    if is_logarithmic:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        if min(qualities) < _FLOOR:
            quality += f"\nValues under {_FLOOR:g} are drawn there"
    if all(float(score.cost).is_integer() for score in scores.values()):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel(cost, parse_math=False)
    axes.set_ylabel(quality, parse_math=False)
    axes.set_title(title, y=1.01, parse_math=False)
    axes.grid(alpha=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="lower center", ncols=5, frameon=False)
    drawn = io.BytesIO()
    figure.savefig(
        drawn, format="png", dpi=130, metadata={"Comment": note}, pil_kwargs={"compress_level": 2}
    )
    return drawn.getvalue()


def _axis_label(objective: ObjectiveDescription) -> str:
    better = "lower" if objective.direction == "minimize" else "higher"
    return f"{objective.label}; {better} is better"
