"""Says which of several ansätze gets to the ground energy. Only training counts as evidence."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from qassay._results.analysis import Analysis
from qassay._results.measures import Training
from qassay_engine.observable import parse_observable

# Two-sided, at 5%. A winner must pass against every rival, so more rivals need no stricter test.
_CRITICAL_Z = 1.96


class Ranking(NamedTuple):
    """The ansatz that trains best, if the evidence singles one out, and all of it in words."""

    winner: str | None
    finding: str


def rank(labels: Sequence[str], analyses: Mapping[str, Analysis]) -> Ranking:
    """Ranks the labels that have a training result, and names those that have none."""
    runs = {k: found.training for k, found in analyses.items() if "training" in found.completed}
    if not runs:
        return Ranking(
            None, "No ansatz was trained, so nothing here says which one gets to the ground energy."
        )
    winner = None
    if len(runs) == 1:
        [(label, run)] = runs.items()
        sentences = [f"Only {label} was trained, so there is no ranking. {run.finding}"]
    elif not _one_problem([analyses[label] for label in runs]):
        widths = sorted({analyses[label].provenance.n_qubits for label in runs})
        cause = f", on {_listed(list(map(str, widths)))} qubits" * (len(widths) > 1)
        sentences = [f"These ansätze have different observables{cause}, so they are not ranked."]
        sentences += _against_ground(runs, "its own ground energy")
    else:
        runs = dict(sorted(runs.items(), key=lambda item: item[1].best_energy))
        winner, sentences = _contest(runs, analyses)
    if unfinished := [k for k, run in runs.items() if run.still_improving and not run.reached]:
        was = "was" if len(unfinished) == 1 else "were"
        sentences.append(f"{_listed(unfinished)} {was} still improving when training stopped.")
    if len(runs) > 1 and (missing := [label for label in labels if label not in runs]):
        sentences.append(f"{_listed(missing)} could not be trained, and might do better.")
    return Ranking(winner, " ".join(sentences))


def separated(lower: Sequence[float], higher: Sequence[float], margin: float) -> bool:
    """Returns whether the first values lie below the second, by Mann and Whitney's test.

    Values within `margin` of each other count as tied.

    Examples:
        >>> separated([1, 2, 3, 4], [5, 6, 7, 8], 0), separated([1, 2, 3, 4], [5, 6, 7, 8], 5)
        (True, False)
    """
    pooled = [*lower, *higher]
    scores = [sum((a < b - margin) - (a > b + margin) for b in pooled) for a in pooled]
    share = len(lower) * len(higher) / (len(pooled) * (len(pooled) - 1))
    spread = math.sqrt(share * sum(score**2 for score in scores))
    return sum(scores[: len(lower)]) - 1 > _CRITICAL_Z * spread


def percent(fraction: float) -> str:
    """Returns a relative error in a few digits.

    Examples:
        >>> percent(0.01), percent(0.01004), percent(1.2), percent(3e-12)
        ('1%', '1%', '120%', 'under 0.0001%')
    """
    return "under 0.0001%" if fraction < 1e-6 else f"{float(f'{100 * fraction:.3g}'):g}%"


def _contest(
    runs: dict[str, Training], analyses: Mapping[str, Analysis]
) -> tuple[str | None, list[str]]:
    """Judges runs on one observable, which come in order of their best energy."""
    first, best = next(iter(runs.items()))
    allowance = best.tolerance * best.energy_scale
    # All energies that are close enough to the ground are equally good.
    enough = -math.inf if best.ground_energy is None else best.ground_energy + allowance
    energies = {k: [max(energy, enough) for energy in run.energies] for k, run in runs.items()}
    margin = allowance / 10

    def rivals(label: str) -> list[str]:
        own = energies[label]
        return [k for k in runs if k != label and not separated(own, energies[k], margin)]

    leaders = [k for k in runs if min(energies[k]) <= min(energies[first]) + margin]
    leader = min(leaders, key=lambda label: len(rivals(label)))
    tied = rivals(leader)
    if tied:
        sentences = [f"Training does not separate {_listed([leader, *tied])}."]
    else:
        sentences = [f"{leader} trains best."]
    if best.ground_energy is None:
        lowest = _listed([f"{run.best_energy:.6g} for {k}" for k, run in runs.items()])
        sentences.append(
            f"The lowest energies are {lowest}. The ground energy is not known, so none can be "
            "said to reach it."
        )
    else:
        sentences += _against_ground(runs, f"the exact ground energy of {best.ground_energy:.6g}")
    arrived = [label for label in [leader, *tied] if runs[label].reached]
    prices = {
        label: costs.two_qubit_gates
        for label in arrived
        if (costs := analyses[label].provenance.costs) and costs.two_qubit_gates is not None
    }
    if len(set(prices.values())) > 1:
        cheapest = [label for label, price in prices.items() if price == min(prices.values())]
        sentences.append(
            f"Of those that get there and are not separated, {_listed(cheapest)} "
            f"need{'s' * (len(cheapest) == 1)} the fewest two-qubit gates."
        )
    return None if tied else leader, sentences


def _against_ground(runs: Mapping[str, Training], target: str) -> list[str]:
    known = {k: run for k, run in runs.items() if run.relative_error is not None}
    if not known:
        return []
    within = f"within {percent(next(iter(known.values())).tolerance)} of {target}"
    arrived = [
        f"{label} (in {run.reached} of {run.restarts} restarts)"
        for label, run in known.items()
        if run.reached
    ]
    short = [
        f"{label} stops {percent(run.relative_error or 0)} short"
        for label, run in known.items()
        if not run.reached
    ]
    if not arrived:
        sentences = [f"None gets {within}."]
    elif len(arrived) == 1:
        sentences = [f"{'Only ' * (len(known) == len(runs))}{arrived[0]} gets {within}."]
    else:
        sentences = [f"{_listed(arrived)} each get {within}."]
    return sentences + [f"At best, {_listed(short)}."] * bool(short)


def _one_problem(analyses: Sequence[Analysis]) -> bool:
    """Returns whether all have one observable, however its terms are ordered and rounded."""
    first, *others = (
        parse_observable(found.provenance.observable, found.provenance.n_qubits)
        for found in analyses
    )
    rounding = 1e-12 * max(map(abs, first.values()))
    return all(
        abs(first.get(pauli, 0) - other.get(pauli, 0)) <= rounding
        for other in others
        for pauli in first.keys() | other.keys()
    )


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
