"""Says so when a script has noise that the circuit which is analysed is not under."""

from qassay_frontends import FRONT_ENDS
from qassay_runner.problems.problem import ScriptProblem
from qassay_runner.problems.watcher import ScriptWatcher
from qassay_runner.scripts.running import Script
from qassay_runner.scripts.stand_ins.ibm_account import ASKS_FOR_DEVICE
from qassay_wire.noise_settings import HOW_TO_NAME_NOISE, WITHOUT_SCRIPTS_NOISE


def has_noise(problem: ScriptProblem) -> bool:
    circuit = problem.reading.circuit
    return bool(problem.reading.noise or circuit.channels or circuit.HasField("noise_model"))


def note_unused_noise(
    script: Script, watcher: ScriptWatcher, problem: ScriptProblem, *, was_seen_running: bool
) -> None:
    """Adds to a noiseless problem a sentence on any noise that the script has elsewhere.

    Args:
        was_seen_running: Whether the script ran this very problem without noise. Otherwise it may
            well be meant for that noise, so the verdict's first sentence says what is left out.
    """
    if has_noise(problem):
        return
    if run := next(
        (one for one in (*watcher.trainings, *watcher.uses.values()) if one.noise), None
    ):
        premise = f"{WITHOUT_SCRIPTS_NOISE} runs another circuit under"
        found = f"The script runs a circuit{script.place(run.place.line)} under {run.noise:.200}."
        reason = (
            "The run that is analysed has none"
            if was_seen_running
            else "That is not the one analysed, or is a compiled copy of it"
        )
    elif name := _noisy_variable(script):
        premise = f"{WITHOUT_SCRIPTS_NOISE} holds in {name:.60}"
        found = f"The script's variable {name:.60} holds noise."
        reason = "The circuit was not seen to run under it"
    else:
        if any(note.startswith(ASKS_FOR_DEVICE) for note in script.notes):
            problem.assumptions.append(f"The hardware's noise is left out. {HOW_TO_NAME_NOISE}")
            problem.premises.append(f"{WITHOUT_SCRIPTS_NOISE} would meet on hardware")
        return
    problem.assumptions.append(f"{found} {reason}, so that noise is left out. {HOW_TO_NAME_NOISE}")
    if not was_seen_running:
        problem.premises.append(premise)


def _noisy_variable(script: Script) -> str | None:
    for name, value in list(script.namespace.items()):
        if any(front_end.holds_noise(value) for front_end in FRONT_ENDS.values()):
            return name
    return None
