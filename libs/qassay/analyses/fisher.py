"""The Fisher analysis on the client: in how many directions the weights move the state."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from qassay._display import drawing
from qassay._display.quantities import Quantity, quantities_of
from qassay._display.wording import counted, listed, place_heading, short_place
from qassay._views.base import View
from qassay.analyses.record import (
    UNIT_ROUNDING,
    ComparedNumber,
    Remark,
    ResultRecord,
    VerificationRules,
)
from qassay_wire.text import cut, labelled, prose, table, warning_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_GROUPS = 12


class RedundantWeight(View):
    """A weight that moves the state in no new direction.

    Attributes:
        parameter: Its name.
        partners, partner_count: The first few of the earlier weights that together do what it
            does, and their number. With none, it does not move the state at all.
        gate, line: The first gate that uses it, and the line that added that gate.
    """

    parameter: str
    partners: list[str]
    partner_count: int
    gate: str | None
    line: int | None


class RankAtDepth(View):
    """The rank at one depth.

    Attributes:
        layers, weights, rank: The depth, the weights up to there, and their rank.
    """

    layers: int
    weights: int
    rank: int


class Fisher(View):
    """The quantum Fisher matrix of the ideal state, which is 4 times PennyLane's metric tensor.

    Attributes:
        finding, depth_finding: What the numbers say of the rank, and of its growth with depth.
        rank, ranks: The greatest rank at any draw of the weights, and that at each.
        weights: The number of weights.
        point, spectrum, matrix: The first draw that has `rank`, the eigenvalues there from the
            largest, and for up to 64 weights the matrix.
        redundant: The weights that add no direction to those before them. Fixing them all keeps
            the rank.
        max_rank: The most that any circuit of this width can have, or None with several `rows`.
        rows: The rows of data that the matrix is a mean over, or 0.
        depths, depth_param: The rank at each depth that the script was built at, and the name that
            set the depth. Without a name, they are the circuit's own layers.
        saturation_depth: The depth after which the rank stops growing, if it was seen to stop.
        method, parameter_range, seed: How the matrix was got, and how the weights were drawn.
        warnings: Reasons to treat the numbers with care.
    """

    finding: str
    depth_finding: str
    rank: int
    ranks: list[int]
    weights: int
    point: dict[str, float]
    spectrum: list[float]
    matrix: list[list[float]]
    redundant: list[RedundantWeight]
    max_rank: int | None
    rows: int
    depths: list[RankAtDepth]
    depth_param: str | None
    saturation_depth: int | None
    method: str
    parameter_range: str
    seed: int
    warnings: list[str]


class _Group(NamedTuple):
    """Redundant weights of one line, gate and cause, in words."""

    line: int | None
    gate: str
    weights: str
    cause: str


def _groups(result: Fisher) -> list[_Group]:
    members: defaultdict[tuple[int | None, str, bool], list[RedundantWeight]] = defaultdict(list)
    for one in result.redundant:
        members[one.line, one.gate or "", bool(one.partner_count)].append(one)
    return [
        _Group(line, gate, _names([one.parameter for one in own]), _cause(own))
        for (line, gate, _), own in sorted(members.items(), key=lambda item: item[0][0] or 0)
    ]


def _names(names: list[str]) -> str:
    shown = ", ".join(cut(name, 20) for name in names[:2])
    return f"{shown} and {len(names) - 2:,} more" if len(names) > 2 else shown


def _cause(members: list[RedundantWeight]) -> str:
    first = members[0]
    if not first.partner_count:
        return "no effect on the state" if first.gate else "in no gate"
    if first.partner_count > len(first.partners):
        return "a mix of earlier weights"
    partners = listed([cut(name, 20) for name in first.partners])
    words = f"acts as {partners} {'does' if first.partner_count == 1 else 'do together'}"
    return words if len(members) == 1 else f"the first {words}"


def _spectrum_text(result: Fisher) -> str:
    if not result.rank:
        return "all 0"
    text = f"from {result.spectrum[0]:.3g} down to {result.spectrum[result.rank - 1]:.3g}"
    zeros = result.weights - result.rank
    return f"{text}, and {counted(zeros, 'zero')}" if zeros else text


def _text(result: Fisher, code: str) -> Iterator[str]:
    yield from prose(f"{result.finding} {result.depth_finding}")
    yield ""
    yield from labelled("Eigenvalues", _spectrum_text(result))
    ranks = ", ".join(f"{one.rank:,} at {one.layers}" for one in result.depths[:32])
    yield from labelled("Rank by depth" if result.depth_param else "Rank by layer", ranks)
    yield from labelled("Method", result.method)
    if groups := _groups(result):
        rows = [
            (short_place(code, line) if line else "", *rest) for line, *rest in groups[:_MAX_GROUPS]
        ]
        yield ""
        yield from table([(place_heading(code), "Gate", "Redundant weights", "Why"), *rows])
        if hidden := len(groups) - len(rows):
            yield f"  {counted(hidden, 'more row')} left out; --json lists every weight."
    yield from warning_lines(result.warnings)


def _spectrum_figure(result: Fisher) -> "Figure | None":
    if not result.rank:
        return None
    figure, axes = drawing.new_axes(
        "Direction, from the stiffest", "Eigenvalue", "The spectrum of the Fisher matrix"
    )
    values, size = result.spectrum[: result.rank], 3.5 if result.weights < 60 else 2
    places = range(1, result.weights + 1)
    [kept] = axes.plot(
        places[: result.rank], values, "o", color=drawing.DATA_COLOR, markersize=size
    )
    legend: drawing.LegendEntries = [(f"Rank {result.rank:,}", kept)]
    if zeros := places[result.rank :]:
        marks = drawing.mark_zeros(axes, zeros, size)
        legend.append((counted(len(zeros), "zero"), marks))
    drawing.log_scale(axes, values, with_strip=bool(zeros))
    drawing.integer_ticks(axes.xaxis, 6, fewest=1)
    drawing.add_legend(figure, legend)
    return figure


def _depth_figure(result: Fisher) -> "Figure | None":
    if len(result.depths) < 2:
        return None
    name = drawing.label(result.depth_param, 30) if result.depth_param else "Layers of the circuit"
    figure, axes = drawing.new_axes(name, "Count", "The rank of the Fisher matrix, by depth")
    depths = [one.layers for one in result.depths]
    counts, ranks = [one.weights for one in result.depths], [one.rank for one in result.depths]
    [weights] = axes.plot(depths, counts, "--", color=drawing.REFERENCE_COLOR)
    [rank] = axes.plot(depths, ranks, "o-", color=drawing.DATA_COLOR, markersize=3.5)
    legend: drawing.LegendEntries = [("Rank", rank), ("Weights", weights)]
    if result.max_rank and result.max_rank <= 2 * counts[-1]:
        legend.append(("Most possible", axes.axhline(result.max_rank, color=drawing.GREY, ls=":")))
    axes.set_ylim(bottom=0)
    for axis in (axes.xaxis, axes.yaxis):
        drawing.integer_ticks(axis, 6)
    drawing.add_legend(figure, legend)
    return figure


def _headline(result: Fisher, _: int) -> Remark:
    if not result.rank:
        return Remark("No weight moves the state.", "bad")
    count = counted(result.rank, "independent direction")
    return Remark(f"The {counted(result.weights, 'weight')} can move the state in {count}.")


def _rounding(number: ComparedNumber) -> float:
    return UNIT_ROUNDING * float(max(1, *number.result["spectrum"][:1]))


def _quantities(result: Fisher) -> Iterator[Quantity]:
    yield from quantities_of(result, "sampled", "rank", "saturation_depth")
    yield from quantities_of(result, "exact", "weights", "max_rank")
    for depth in result.depths:
        yield Quantity("rank_at_depth", depth.rank, "sampled", layers=depth.layers, is_detail=True)
    for place, value in enumerate(result.spectrum, 1):
        yield Quantity("eigenvalue", value, "sampled", name=f"number {place}", is_detail=True)
    if result.redundant:
        yield Quantity("redundant", note=", ".join(one.parameter for one in result.redundant))


RECORD = ResultRecord(
    view=Fisher,
    text=_text,
    quantities=_quantities,
    starts_with_finding=lambda _: True,
    headline=_headline,
    findings=lambda result: [Remark(f"{result.finding} {result.depth_finding}".strip())],
    template="fisher.html",
    template_values=lambda result: {"groups": _groups(result), "range": _spectrum_text(result)},
    figures={"fisher_spectrum": _spectrum_figure, "fisher_depth": _depth_figure},
    verification=VerificationRules(
        rounding=_rounding, conclusions=("finding", "depth_finding"), maps=("point",)
    ),
    uses_cost=False,
)
