"""Says which of several ansätze gets to the ground energy. Only training counts as evidence."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from qassay._display.wording import counted, listed, percent
from qassay._results.analysis import Analysis
from qassay.analyses.training import Training
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import PauliSum
from qassay_wire.limits import MAX_PREMISES
from qassay_wire.observables import is_abbreviated, same_terms
from qassay_wire.premises import premise_clause, without_premises

# Two-sided, at 5%. A winner must pass against every rival, so more rivals need no stricter test.
_CRITICAL_Z = 1.96


class Ranking(NamedTuple):
    """The ansatz that trains best, if the evidence singles one out, and all of it in words.

    `premise_clause` is the part of the finding's first sentence that says what it rests on.
    """

    winner: str | None
    finding: str
    premise_clause: str


def rank(labels: Sequence[str], analyses: Mapping[str, Analysis]) -> Ranking:
    """Ranks the labels that have a training result, and names those that have none."""
    runs = {k: found.training for k, found in analyses.items() if "training" in found.completed}
    winner = None
    if not runs:
        sentences = [
            "No ansatz was trained, so nothing here says which one gets to the ground energy."
        ]
    elif len(runs) == 1:
        [(label, run)] = runs.items()
        finding = without_premises(run.finding, analyses[label].provenance.premises)
        sentences = [f"Only {label} was trained, so there is no ranking.", finding]
    else:
        winner, sentences = _rank_groups(runs, analyses)
    if unfinished := [k for k, run in runs.items() if run.still_improving and not run.reached]:
        was = "was" if len(unfinished) == 1 else "were"
        sentences.append(f"{listed(unfinished)} {was} still improving when training stopped.")
    if len(runs) > 1 and (missing := [label for label in labels if label not in runs]):
        sentences.append(f"{listed(missing)} could not be trained, and might do better.")
    clause = premise_clause(_premises(analyses))
    sentences[0] = f"{sentences[0].removesuffix('.')}{clause}."
    return Ranking(winner, " ".join(sentences), clause)


def separated(lower: Sequence[float], higher: Sequence[float], margin: float) -> bool:
    """Returns whether the first values lie below the second, by Mann and Whitney's test.

    Values within `margin` of each other count as tied.

    Examples:
        >>> separated([1, 2, 3, 4], [5, 6, 7, 8], 0), separated([1, 2, 3, 4], [5, 6, 7, 8], 5)
        (True, False)
    """
    pooled = [*lower, *higher]
    floors, ceilings = ([b + shift for b in sorted(pooled)] for shift in (-margin, margin))
    # For each value, those clearly above it less those clearly below.
    scores = [len(pooled) - bisect_right(floors, a) - bisect_left(ceilings, a) for a in pooled]
    share = len(lower) * len(higher) / (len(pooled) * (len(pooled) - 1))
    spread = math.sqrt(share * sum(score**2 for score in scores))
    return sum(scores[: len(lower)]) - 1 > _CRITICAL_Z * spread


def _premises(analyses: Mapping[str, Analysis]) -> list[str]:
    """Returns each ansatz's premises once, with the labels of those that not all have."""
    owners: dict[str, list[str]] = {}
    for label, analysis in analyses.items():
        for premise in analysis.provenance.premises:
            owners.setdefault(premise, []).append(label)
    premises = [
        premise if len(labels) == len(analyses) else f"{premise} (for {listed(labels)})"
        for premise, labels in owners.items()
    ]
    if len(premises) > MAX_PREMISES:
        premises[MAX_PREMISES:] = ["with more assumed below"]
    return premises


def _rank_groups(
    runs: Mapping[str, Training], analyses: Mapping[str, Analysis]
) -> tuple[str | None, list[str]]:
    """Ranks the runs of each observable among themselves. Only one group can give a winner."""
    groups = _by_observable(runs, analyses)
    ranked = [group for group in groups if len(group) > 1]
    alone = [group[0] for group in groups if len(group) == 1]
    widths = {label: analyses[label].provenance.n_qubits for label in runs}

    def place(labels: Iterable[str]) -> str:
        if len(set(widths.values())) == 1:
            return ""
        *narrower, widest = sorted({widths[label] for label in labels})
        return f", on {listed([*map(str, narrower), counted(widest, 'qubit')])}"

    winner = None
    sentences: list[str] = []
    if len(ranked) == 1:
        winner, sentences = _rank_group({label: runs[label] for label in ranked[0]}, analyses)
    else:
        effect = "each is ranked only against its like" if ranked else "they are not ranked"
        sentences.append(f"These ansätze have different observables{place(runs)}, so {effect}.")
        for group in ranked:
            _, [outcome, *_] = _rank_group({label: runs[label] for label in group}, analyses)
            sentences.append(f"Of {listed(group)}{place(group)}: {outcome}")
        sentences += _against_ground(runs, "its own ground energy")
    if ranked and alone:
        has, it_is = ("has", "it is") if len(alone) == 1 else ("each have", "they are")
        sentences.append(
            f"{listed(alone)} {has} another observable{place(alone)}, so {it_is} not ranked."
        )
    return winner, sentences


def _rank_group(
    runs: dict[str, Training], analyses: Mapping[str, Analysis]
) -> tuple[str | None, list[str]]:
    """Judges runs on one observable. The first sentence gives the outcome."""
    runs = dict(sorted(runs.items(), key=lambda item: item[1].best_energy))
    first, best = next(iter(runs.items()))
    allowance = best.tolerance * best.energy_scale
    # All energies that are close enough to the ground are equally good.
    enough = -math.inf if best.ground_energy is None else best.ground_energy + allowance
    energies = {k: [max(energy, enough) for energy in run.energies] for k, run in runs.items()}
    margin = allowance / 10

    def rivals(label: str) -> list[str]:
        own = energies[label]
        return [k for k in runs if k != label and not separated(own, energies[k], margin)]

    leaders = {k: rivals(k) for k in runs if min(energies[k]) <= min(energies[first]) + margin}
    leader, tied = min(leaders.items(), key=lambda item: len(item[1]))
    if tied:
        sentences = [f"Training does not separate {listed([leader, *tied])}."]
    else:
        sentences = [f"{leader} trains best."]
    if best.ground_energy is None:
        lowest = listed([f"{run.best_energy:.6g} for {k}" for k, run in runs.items()])
        sentences.append(
            f"The lowest energies are {lowest}. The ground energy is not known, so none can be "
            "said to reach it."
        )
    else:
        sentences += _against_ground(runs, f"the exact ground energy of {best.ground_energy:.6g}")
    arrived = [label for label in [leader, *tied] if runs[label].reached]
    gate_counts = {
        label: costs.two_qubit_gates
        for label in arrived
        if (costs := analyses[label].provenance.costs) and costs.two_qubit_gates is not None
    }
    if len(set(gate_counts.values())) > 1:
        fewest = min(gate_counts.values())
        cheapest = [label for label, count in gate_counts.items() if count == fewest]
        need = "needs" if len(cheapest) == 1 else "need"
        sentences.append(
            f"Of those that get there and are not separated, {listed(cheapest)} "
            f"{need} the fewest two-qubit gates."
        )
    return None if tied else leader, sentences


def _against_ground(runs: Mapping[str, Training], target: str) -> list[str]:
    """Says which runs reach the ground energy, for which `target` has the words."""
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
        only = "Only " if len(known) == len(runs) else ""
        sentences = [f"{only}{arrived[0]} gets {within}."]
    else:
        sentences = [f"{listed(arrived)} each get {within}."]
    return [*sentences, f"At best, {listed(short)}."] if short else sentences


def _by_observable(labels: Iterable[str], analyses: Mapping[str, Analysis]) -> list[list[str]]:
    """Groups those that have one observable, however its terms are ordered and rounded."""
    groups: list[tuple[PauliSum | str, list[str]]] = []
    for label in labels:
        provenance = analyses[label].provenance
        text = provenance.observable
        terms = text if is_abbreviated(text) else parse_observable(text, provenance.n_qubits)
        for first, members in groups:
            if _same_observable(first, terms):
                members.append(label)
                break
        else:
            groups.append((terms, [label]))
    return [members for _, members in groups]


def _same_observable(first: PauliSum | str, other: PauliSum | str) -> bool:
    """An abbreviated observable comes as text, and its hash is all that can be compared."""
    if isinstance(first, str) or isinstance(other, str):
        return first == other
    return same_terms(first, other)
