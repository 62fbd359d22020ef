"""The ranked table of repairs and the words around it, for a terminal and for a page."""

import shlex
from collections.abc import Iterator

from qassay._display.wording import counted
from qassay._report.contents import RepairContents
from qassay._report.provenance import provenance_lines
from qassay._views.repair import Repair, RepairEvidence
from qassay_engine.wording import shots_text
from qassay_wire.text import cut, printable, prose, table

_OUTCOMES = {
    "verified": "Verified",
    "gradients_only": "Gradients only",
    "trains_worse": "Trains worse",
    "does_not_train": "Does not train",
    "no_fewer_shots": "No fewer shots",
}
_MAX_SHOWN_COMMAND = 1500


def titles(found: RepairContents) -> list[str]:
    """Returns a name for the ansatz as it is, and then one for each repair."""
    kinds = (repair.kind.replace("_", " ").capitalize() for repair in found.repairs)
    return ["As it is", *(f"{place}. {kind}" for place, kind in enumerate(kinds, 1))]


def rows(found: RepairContents) -> list[list[str]]:
    """Returns the headings, and a row for each of the `titles`."""
    outcomes = ["", *(_OUTCOMES.get(one.outcome, one.outcome) for one in found.repairs)]
    evidence = [found.before, *(one.after for one in found.repairs)]
    return [
        ["", "Shots (95%)", "Median cost after training (95%)", "Outcome"],
        *(
            [title, _shots(one), _trained(one), outcome]
            for title, one, outcome in zip(titles(found), evidence, outcomes, strict=True)
        ),
    ]


def advice(repair: Repair) -> str:
    """Returns what to do, and what a user should know of it."""
    if not repair.easy_method:
        return repair.description
    return (
        f"{repair.description} At that start the circuit is easy to simulate classically, by "
        f"{repair.easy_method}."
    )


def command(repair: Repair) -> str | None:
    """Returns the command that reproduces a repair, unless it is too long to read."""
    if repair.arguments is None:
        return None
    line = shlex.join(["qassay", "analyze", *repair.arguments])
    if len(line) > _MAX_SHOWN_COMMAND:
        return f"{cut(line, 90)} (--json gives all of it)"
    return line


def is_worth_using(repair: Repair) -> bool:
    return repair.outcome in ("verified", "gradients_only") or repair.kind == "removal"


def remarks(found: RepairContents) -> Iterator[str]:
    """Yields the search's notes, and how the table was made."""
    yield from found.notes
    if found.cut_short:
        yield "The search was stopped before it had tried everything."
    if found.repairs:
        method = "Shots are for one derivative, on a seed that took no part in choosing the repair."
        if energies := found.before.energies:
            method += (
                f" Training is {len(energies)} restarts of {found.before.steps} steps. A repair's "
                f"median and best may be at most {found.tolerance:.2g} higher."
            )
        yield method


def training_caveat(found: RepairContents) -> str:
    """Says how the table's costs were reached, since the user's own training may get nowhere."""
    if not found.before.energies:
        return ""
    provenance = found.job.provenance
    optimizer = (provenance.settings.get("training") or {}).get("optimizer") or "adam"
    text = f"Every row was trained by {'Adam' if optimizer == 'adam' else 'the natural gradient'}"
    if provenance.noise and (shots := provenance.noise.shots) and not provenance.loss:
        return f"{text}, with {counted(shots, 'shot')} for each circuit."
    return (
        f"{text} on exact gradients, which can follow a slope too small for plain gradient descent "
        "or for a device's shots. So your own training may stall where the first row does not."
    )


def repair_text(found: RepairContents) -> str:
    lines = [*prose(found.finding)]
    if found.causes:
        lines += ["", *prose(f"Likely causes: {'; '.join(found.causes)}.")]
    if found.repairs:
        lines += ["", *table(rows(found))]
        if caveat := training_caveat(found):
            lines += ["", *prose(caveat)]
    for place, repair in enumerate(found.repairs, 1):
        if is_worth_using(repair):
            lines += ["", *prose(f"{place}. {advice(repair)}")]
            if line := command(repair):
                lines.append(f"   {printable(line)}")
    for remark in remarks(found):
        lines += ["", *prose(remark)]
    return "\n".join([*lines, "", *provenance_lines(found.job)])


def _shots(evidence: RepairEvidence) -> str:
    if evidence.shots_ci95 is None:
        return "none would do"
    low, high = map(shots_text, evidence.shots_ci95)
    if evidence.shots is None:
        return f"at least {low}"
    return shots_text(evidence.shots) + f" ({low} to {high})" * (low != high)


def _trained(evidence: RepairEvidence) -> str:
    if evidence.median_energy is None:
        return ""
    low, high = (f"{end:.5g}" for end in evidence.median_energy_ci95 or (0, 0))
    return f"{evidence.median_energy:.5g}" + f" ({low} to {high})" * (low != high)
