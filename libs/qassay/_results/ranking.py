"""Says which of several ansätze gets to the ground energy. Only training counts as evidence."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from qassay._display.wording import counted, error_text, listed, percent
from qassay._report.contents import Standing
from qassay._results.analysis import Analysis
from qassay._results.contests import Contest, divide, ending_of, place_of
from qassay._results.loss_ranking import rank_losses
from qassay._views.symmetry import EndSector
from qassay.analyses.training import Training, tolerance_text
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import PauliSum
from qassay_engine.symmetry.wording import sector_text
from qassay_engine.wording import shots_text
from qassay_wire.limits import MAX_PREMISES
from qassay_wire.observables import is_abbreviated, same_terms
from qassay_wire.premises import premise_clause, without_premises

# Two-sided, at 5%. A winner must pass against every rival, so more rivals need no stricter test.
_CRITICAL_Z = 1.96

# The contests among the ansätze of one observable, and those that miss a named sector.
_Group = tuple[list[Contest], list[str]]


class Ranking(NamedTuple):
    """The ansatz that trains best, if the evidence singles one out, and all of it in words.

    `premise_clause` is the part of the finding's first sentence that says what it rests on.
    """

    winner: str | None
    finding: str
    premise_clause: str
    standings: dict[str, Standing]


def rank(labels: Sequence[str], analyses: Mapping[str, Analysis]) -> Ranking:
    """Ranks the labels that have a training result, and names those that have none."""
    runs = {k: found.training for k, found in analyses.items() if "training" in found.completed}
    unconverged = [label for label, run in runs.items() if not run.has_converged]
    runs = {label: run for label, run in runs.items() if run.has_converged}
    has_losses = any(run.learning for run in runs.values())
    groups = [] if has_losses else _groups(runs, analyses)
    standings = {
        label: standing
        for contests, _ in groups
        for contest in contests
        for label, standing in _standings(contest).items()
    }
    winner = None
    if unconverged and len(runs) < 2:
        sentences = ["There is no ranking."]
    elif not runs:
        is_loss = any(found.provenance.loss for found in analyses.values())
        aim = "learns best" if is_loss else "gets to the ground energy"
        sentences = [f"No ansatz was trained, so nothing here says which one {aim}."]
    elif len(runs) == 1:
        [(label, run)] = runs.items()
        finding = without_premises(run.finding, analyses[label].provenance.premises)
        sentences = [f"Only {label} was trained, so there is no ranking.", finding]
    elif has_losses:
        winner, sentences = rank_losses(runs, analyses, separated)
    else:
        winner, sentences = _rank_groups(groups, analyses)
        if any(run.noise for run in runs.values()):
            sentences[1:1] = _beside_noise(winner, runs, analyses)
    arrived = {label for label, standing in standings.items() if standing.reached}
    if unfinished := [k for k, run in runs.items() if run.still_improving and k not in arrived]:
        was = "was" if len(unfinished) == 1 else "were"
        sentences.append(f"{listed(unfinished)} {was} still improving when training stopped.")
    if unconverged:
        sentences.append(f"The simulation of {listed(unconverged)} did not converge.")
    if len(runs) > 1 and (missing := [label for label in labels if label not in runs]):
        sentences.append(f"{listed(missing)} could not be trained, and might do better.")
    # Shots only choose among ansätze that training leaves level, on one problem.
    if not winner and sum(len(contests) + len(missed) for contests, missed in groups) < 2:
        sentences += _fewest_shots(analyses)
    sentences += _plateaus(analyses)
    clause = premise_clause(_premises(analyses))
    sentences[0] = f"{sentences[0].removesuffix('.')}{clause}."
    return Ranking(winner, " ".join(sentences), clause, standings)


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


def _groups(runs: Mapping[str, Training], analyses: Mapping[str, Analysis]) -> list[_Group]:
    return [divide({k: runs[k] for k in group}) for group in _by_observable(runs, analyses)]


def _beside_noise(
    winner: str | None, runs: Mapping[str, Training], analyses: Mapping[str, Analysis]
) -> list[str]:
    """Says which would win without noise, and by the true energies of the angles that it finds."""

    ideal, true = (
        _rank_groups(_groups({k: view(run) for k, run in runs.items()}, analyses), analyses)[0]
        for view in (_noiseless, _true)
    )
    if ideal == winner:
        sentences = ["It does so without noise too."] if winner else []
    elif ideal and winner:
        sentences = [f"The noise reverses the ranking: without it, {ideal} trains best."]
    else:
        sentences = [f"Without noise, {f'{ideal} trains best' if ideal else 'none wins'}."]
    by_true = f", and by the true energy of its angles {true} is best" if true else ""
    reported = "Energies are those that the device would report"
    return [*sentences, f"{reported}{by_true if true != winner else ''}."]


def _noiseless(run: Training) -> Training:
    if not run.noise:
        return run
    return _ending_at(run, run.noise.noiseless_energies, run.noise.noiseless_end_sectors)


def _true(run: Training) -> Training:
    return _ending_at(run, run.noise.true_energies, run.end_sectors) if run.noise else run


def _ending_at(run: Training, energies: list[float], endings: list[EndSector]) -> Training:
    changes = {"energies": energies, "best_energy": min(energies), "end_sectors": endings}
    return run.model_copy(update=changes | {"noise": None})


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
    groups: list[_Group], analyses: Mapping[str, Analysis]
) -> tuple[str | None, list[str]]:
    """Ranks the runs of each observable among themselves. Only one group can give a winner."""
    ranked = [group for group in groups if len(_members(group)) > 1]
    alone = [_members(group)[0] for group in groups if len(_members(group)) == 1]
    widths = {k: analyses[k].provenance.n_qubits for group in groups for k in _members(group)}

    def place(labels: Iterable[str]) -> str:
        if len(set(widths.values())) == 1:
            return ""
        *narrower, widest = sorted({widths[label] for label in labels})
        return f", on {listed([*map(str, narrower), counted(widest, 'qubit')])}"

    winner = None
    sentences: list[str] = []
    if len(ranked) == 1:
        winner, sentences = _rank_sectors(ranked[0], analyses)
    else:
        effect = "each is ranked only against its like" if ranked else "they are not ranked"
        sentences.append(f"These ansätze have different observables{place(widths)}, so {effect}.")
        for group in ranked:
            _, [outcome, *_] = _rank_sectors(group, analyses)
            sentences.append(f"Of {listed(_members(group))}{place(_members(group))}: {outcome}")
        contests = [contest for found, _ in groups for contest in found]
        sentences += _against_aim(contests, _own_aim(contests))
    if ranked and alone:
        has, it_is = ("has", "it is") if len(alone) == 1 else ("each have", "they are")
        sentences.append(
            f"{listed(alone)} {has} another observable{place(alone)}, so {it_is} not ranked."
        )
    return winner, sentences


def _members(group: _Group) -> list[str]:
    contests, missed = group
    return [*(label for contest in contests for label in contest.runs), *missed]


def _rank_sectors(group: _Group, analyses: Mapping[str, Analysis]) -> tuple[str | None, list[str]]:
    """Judges runs on one observable, each sector apart. The first sentence gives the outcome."""
    contests, missed = group
    # Among fermions, a sector that training only strayed into is not the problem that was posed.
    posed = [c for c in contests if c.is_chosen or not c.first.has_fermions or len(contests) == 1]
    ranked = [contest for contest in posed if len(contest.runs) > 1 or missed]
    winner = None
    if not contests:
        sentences = ["No ansatz ends in the sector that was named."]
    elif len(ranked) == 1:
        winner, sentences = _rank_contest(ranked[0], analyses)
        others = [contest for contest in contests if contest is not ranked[0]]
        if places := [f"{k} {place_of(other, k)}" for other in others for k in other.runs]:
            sentences.append(f"Not ranked, being in another sector: {_joined(places)}.")
    else:
        places = [f"{k} {place_of(contest, k)}" for contest in contests for k in contest.runs]
        sentences = [
            "These ansätze train in different sectors, so they are not ranked against each other.",
            f"{_joined(places)}.",
        ]
        for contest in contests:
            if len(contest.runs) > 1:
                _, [outcome, *_] = _rank_contest(contest, analyses)
                sentences.append(f"Of {listed(list(contest.runs))}: {outcome}")
        sentences += _against_aim(posed, _own_aim(posed))
    if missed:
        endings = [f"{label} {ending_of(analyses[label].training)}" for label in missed]
        sentences.append(f"Not ranked, being outside the named sector: {_joined(endings)}.")
    elif len(contests) > 1:
        sentences.append(
            "To rank in one sector, name it in training.sector. To rank by energy alone, set "
            "that to all."
        )
    return winner, sentences


def _joined(clauses: list[str]) -> str:
    """Joins clauses that have commas of their own, and only counts the end of a long list."""
    rest = [f"and {len(clauses) - 5} more"] if len(clauses) > 6 else []
    return "; ".join([*clauses[:5], *rest] if rest else clauses)


def _rank_contest(
    contest: Contest, analyses: Mapping[str, Analysis]
) -> tuple[str | None, list[str]]:
    """Judges runs that are after one energy. The first sentence gives the outcome."""
    judged = {label: contest.energies(run) for label, run in contest.runs.items()}
    judged = dict(sorted(judged.items(), key=lambda item: min(item[1])))
    margin, allowed = contest.negligible, contest.allowed_error
    aim = -math.inf if contest.aim is None else contest.aim
    # Energies that are close enough to the aim are equally good, if the user said how close.
    is_set = all(run.ties_within_tolerance for run in contest.runs.values())
    enough = allowed if is_set else margin
    energies = {
        label: [aim + enough if abs(energy - aim) <= enough else energy for energy in own]
        for label, own in judged.items()
    }

    def rivals(label: str) -> list[str]:
        own = energies[label]
        return [k for k in judged if k != label and not separated(own, energies[k], margin)]

    # One lucky restart of a rival, a hair lower, does not keep an ansatz from leading.
    near = max(min(map(min, judged.values())), aim + allowed) + allowed / 10
    leaders = {label: rivals(label) for label, own in judged.items() if min(own) <= near}
    leader, tied = min(leaders.items(), key=lambda item: len(item[1]))
    is_apart = all(max(energies[leader]) + margin < min(energies[label]) for label in tied)
    standings = _standings(contest)
    has_strayed = contest.sector and not contest.is_chosen
    if has_strayed and leader in standings and standings[leader].error < -allowed:
        return None, [
            f"{leader} ends below the reference energy, in {sector_text(contest.sector)}, and "
            "does not conserve the particle number, so there is no ranking.",
            "Name the number that you want in training.sector.",
        ]
    if not tied:
        sentences = [f"{leader} trains best."]
    elif is_apart:
        sentences = [
            f"Every restart of {leader} ends lower than any of {listed(tied)}, but they are too "
            "few to name a winner.",
            "Raise training.restarts to 4 or more.",
        ]
    else:
        sentences = [f"Training does not separate {listed([leader, *tied])}."]
    if contest.aim is None:
        lowest = listed([f"{min(own):.6g} for {label}" for label, own in judged.items()])
        sentences.append(
            f"The lowest energies are {lowest}. The ground energy is not known, so none can be "
            "said to reach it."
        )
        if classical := contest.first.classical_reference:
            sentences.append(f"For scale, {classical.name} has {classical.energy:.6g}.")
    else:
        sentences += _against_aim([contest], _aim_text(contest))
    sentences += _sector_remarks(contest)
    arrived = [k for k in [leader, *tied] if k in standings and standings[k].reached]
    if not is_apart:
        sentences += _fewest_gates(arrived, analyses)
    return None if tied else leader, sentences


def _standings(contest: Contest) -> dict[str, Standing]:
    found = {label: contest.standing(run) for label, run in contest.runs.items()}
    return {label: standing for label, standing in found.items() if standing}


def _aim_text(contest: Contest) -> str:
    if contest.first.reference_energy is not None:
        return f"the reference energy of {contest.aim:.6g}"
    text = f"the exact ground energy of {contest.aim:.6g}"
    if contest.is_chosen and contest.sector:
        text += f" in the sector {sector_text(contest.sector, short=True)}"
    return text


def _own_aim(contests: Sequence[Contest]) -> str:
    if all(contest.first.reference_energy is not None for contest in contests):
        return "the reference energy"
    if any(contest.is_chosen for contest in contests):
        return "the ground energy of its own sector"
    return "its own ground energy"


def _sector_remarks(contest: Contest) -> list[str]:
    run = contest.first
    if contest.is_chosen and run.may_have_lower_outside and run.global_ground_energy is not None:
        return [f"A lower energy, {run.global_ground_energy:.6g}, lies outside that sector."]
    if contest.sector and not contest.is_chosen:
        return [
            f"None conserves the particle number, and they end in {sector_text(contest.sector)}. "
            "If you want another number, name it in training.sector."
        ]
    return []


def _against_aim(contests: Sequence[Contest], target: str) -> list[str]:
    """Says which runs reach their energy, for which `target` has the words, and the errors."""
    found = [
        (label, standing, contest)
        for contest in contests
        for label, standing in _standings(contest).items()
    ]
    if not found:
        return []
    found.sort(key=lambda one: one[1].relative_error)
    within = f"within {tolerance_text(found[0][2].first)} of {target}"
    arrived, errors, short = [], [], []
    for label, standing, contest in found:
        size = error_text(abs(standing.error), contest.scale)
        if standing.reached:
            restarts = contest.runs[label].restarts
            arrived.append(f"{label} (in {standing.reached} of {restarts} restarts)")
            errors.append(f"{label} is off by {size}")
        elif standing.error < 0:
            short.append(f"{label} ends {size} below")
        else:
            short.append(f"{label} stops {size} ({percent(standing.relative_error)}) short")
    if not arrived:
        sentence = f"None gets {within}."
    elif len(arrived) == 1:
        is_only = 1 < len(found) == sum(len(contest.runs) for contest in contests)
        sentence = f"{'Only ' if is_only else ''}{arrived[0]} gets {within}."
    else:
        sentence = f"{listed(arrived)} each get {within}."
    return [sentence, f"At best, {listed([*errors, *short])}."]


def _fewest_gates(labels: Sequence[str], analyses: Mapping[str, Analysis]) -> list[str]:
    gate_counts = {
        label: costs.two_qubit_gates
        for label in labels
        if (costs := analyses[label].provenance.costs) and costs.two_qubit_gates is not None
    }
    if len(set(gate_counts.values())) < 2:
        return []
    fewest = min(gate_counts.values())
    cheapest = [label for label, count in gate_counts.items() if count == fewest]
    need = "needs" if len(cheapest) == 1 else "need"
    return [
        f"Of those that get there and are not separated, {listed(cheapest)} {need} the fewest "
        "two-qubit gates."
    ]


def _fewest_shots(analyses: Mapping[str, Analysis]) -> list[str]:
    """Names the ansatz whose derivatives clearly take the fewest shots, if there is one."""
    shots = {
        label: found.gradients.shots
        for label, found in analyses.items()
        if "gradients" in found.completed and found.gradients.shots
    }
    known = {label: own.per_derivative for label, own in shots.items() if own.per_derivative}
    if not known or len(shots) < 2 or len(_by_observable(shots, analyses)) > 1:
        return []
    cheapest = min(known, key=known.__getitem__)
    most = shots[cheapest].per_derivative_ci95[1] or math.inf
    others = [own for label, own in shots.items() if label != cheapest]
    if any((own.per_derivative_ci95[0] or 0) <= most for own in others):
        return []
    count = shots_text(known[cheapest])
    return [f"{cheapest} needs the fewest shots for a derivative, about {count}."]


def _plateaus(analyses: Mapping[str, Analysis]) -> list[str]:
    barren = [
        label
        for label, found in analyses.items()
        if "scaling" in found.completed
        and [fit.verdict for fit in found.scaling.fits[-1:]] == ["barren_plateau"]
    ]
    return [f"Scaling finds a barren plateau in {listed(barren)}."] if barren else []


def _by_observable(labels: Iterable[str], analyses: Mapping[str, Analysis]) -> list[list[str]]:
    """Groups those that have one observable, however its terms are ordered and rounded."""
    groups: list[tuple[PauliSum | str, list[str]]] = []
    for label in labels:
        provenance = analyses[label].provenance
        text = provenance.observable
        terms = text if is_abbreviated(text) else parse_observable(text, provenance.n_qubits)
        terms = provenance.loss.sha256 if provenance.loss else terms
        for first, members in groups:
            if _same_observable(first, terms):
                members.append(label)
                break
        else:
            groups.append((terms, [label]))
    return [members for _, members in groups]


def _same_observable(first: PauliSum | str, other: PauliSum | str) -> bool:
    """A loss or an abbreviated observable comes as a hash, which is all that can be compared."""
    if isinstance(first, str) or isinstance(other, str):
        return first == other
    return same_terms(first, other)
