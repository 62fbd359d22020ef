"""Says which of several ansätze learns best from the same rows."""

from collections.abc import Callable, Mapping, Sequence

from qassay._display.wording import listed
from qassay._results.analysis import Analysis
from qassay._views.held_out_scores import metric_name, standing_text
from qassay.analyses.training import Training
from qassay_engine.learning.finding import score_text

_IsLower = Callable[[Sequence[float], Sequence[float], float], bool]


def rank_losses(
    runs: Mapping[str, Training], analyses: Mapping[str, Analysis], is_lower: _IsLower
) -> tuple[str | None, list[str]]:
    """Returns the winner, if there is one, and sentences of which the first gives the outcome.

    Held-out rows decide if all the runs have the same ones. Otherwise the losses do, if they are
    the same function of the same rows.

    Args:
        is_lower: Tests whether one run's restarts end below another's, beyond a margin.
    """
    if plain := [label for label, run in runs.items() if not run.learning]:
        return None, [
            "These ansätze have different kinds of cost, so they are not ranked.",
            f"Only the cost of {listed(plain)} is the mean of one observable, and not a loss.",
        ]
    learnt = {label: run.learning for label, run in runs.items() if run.learning}
    facts = {label: analyses[label].provenance for label in runs}
    tests = {(own.data and own.data.sha256, *learnt[k].held_out_rows) for k, own in facts.items()}
    if len(tests) == 1 and all(one.scores for one in learnt.values()):
        return _by_scores(runs)
    losses = {(own.loss and own.loss.sha256, *learnt[k].held_out_rows) for k, own in facts.items()}
    if len(losses) > 1:
        standings = [f"{k} {standing_text(one)}." for k, one in learnt.items() if one.scores]
        return None, [
            "These ansätze have different losses or rows, so they are not ranked.",
            *standings,
        ]
    leader, *others = sorted(runs, key=lambda label: runs[label].median_energy)
    margin = min(run.error_allowance for run in runs.values())
    tied = [k for k in others if not is_lower(runs[leader].energies, runs[k].energies, margin)]
    lowest = listed([f"{runs[k].best_energy:.4g} for {k}" for k in (leader, *others)])
    return None if tied else leader, [
        f"Training does not separate {listed([leader, *tied])}."
        if tied
        else f"{leader} trains best.",
        f"The lowest losses are {lowest}.",
        "No held-out rows were scored, so nothing is known of new data.",
    ]


def _by_scores(runs: Mapping[str, Training]) -> tuple[str | None, list[str]]:
    import numpy as np

    from qassay_engine.learning.held_out import Score, contest

    learnt = {label: run.learning for label, run in runs.items() if run.learning}
    scores = {
        label: Score(one.metric, one.scores[0].value, one.scores[0].ci95, np.array(one.errors))
        for label, one in learnt.items()
        if one.metric
    }
    leader, *others = sorted(scores, key=lambda k: (scores[k].errors.mean(), runs[k].best_energy))
    tied = [k for k in others if contest(scores[leader], scores[k]).outcome != "better"]
    first = learnt[leader]
    shown = [f"{score_text(first.metric, scores[k].value)} for {k}" for k in (leader, *others)]
    outcome = f"The held-out rows do not separate {listed([leader, *tied])}."
    return None if tied else leader, [
        outcome if tied else f"{leader} trains best.",
        f"On {len(first.errors):,} held-out rows the {metric_name(first)} is {listed(shown)}.",
        f"{leader} {standing_text(first)}.",
    ]
