"""Records the circuits that a script runs outside any optimizer, and reads them as problems."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qassay.v1.problem_pb2 import ORIGIN_READ
from qassay_engine.errors import QassayError
from qassay_frontends.readings import CircuitReading
from qassay_frontends.watching import CircuitRun, MeanReadout
from qassay_runner.problems import guessing
from qassay_runner.problems.angles import shape_of
from qassay_runner.problems.functions import FunctionCall, read_calls
from qassay_runner.problems.probing import ProbeSwitch
from qassay_runner.problems.trainings import CallSite, Rank, SeenTraining
from qassay_runner.scripts.running import Script

_REPEATED_COUNT = 3
_MAX_QUOTED_LENGTH = 100
_ROWS = "changes its circuit's fixed numbers as its weights move, as a loss over rows of data does"


@dataclass
class CircuitUse:
    """A circuit that a script runs at one place, or a library's model that it makes there.

    Attributes:
        size: Its qubits and its gates.
        calls: The user's functions that it ran in, innermost first.
        variables: The script's globals at the time.
        simulations: The evaluations of the first few calls, of a few later ones, and of the last.
        count: How often it ran.
        model: Reads the model, if it is one.
    """

    framework: str
    name: str
    place: CallSite
    size: tuple[int, int] = (0, 0)
    calls: Sequence[FunctionCall] = ()
    variables: dict[str, Any] = field(default_factory=dict)
    simulations: list[Sequence[CircuitRun]] = field(default_factory=list)
    count: int = 0
    model: Callable[[], CircuitReading] | None = None

    def add(self, evaluations: Sequence[CircuitRun]) -> None:
        if self.count > 4 and self.count.bit_count() > 1:
            self.simulations.pop()
        self.simulations.append(evaluations)
        self.count += 1

    @property
    def rank(self) -> Rank:
        if self.count >= _REPEATED_COUNT:
            return Rank.REPEATED
        return Rank.MODELLED if self.model else Rank.COMPUTED if self.calls else Rank.EVALUATED

    @property
    def noise(self) -> str:
        return next((seen[0].noise for seen in self.simulations[-1:]), "")

    @property
    def sources(self) -> list[tuple[str, Any]]:
        return [(self.framework, seen[0].source) for seen in self.simulations[-1:]]


def read_use(
    script: Script, switch: ProbeSwitch, use: CircuitUse, uses: Sequence[CircuitUse]
) -> SeenTraining | None:
    """Returns a use as a training, unless nothing shows that its circuit has weights.

    Args:
        uses: All of the script's, among which others may measure the same circuit.
    """
    training = SeenTraining(use.name, use.place, use.rank, (0, 0), use.sources, noise=use.noise)
    try:
        if use.model:
            problem = training.problem = guessing.problem_of(use.framework, use.model())
            problem.weights_origin, problem.premises, problem.assumptions = ORIGIN_READ, [], []
        elif not _read_function(script, switch, use, training):
            _read_circuit(script, use, uses, training)
    except QassayError as error:
        training.reason = error.message if error.code == "unsupported_cost" else ""
        training.error = None if training.reason else error
        training.size = 0, use.size[0]
        return training
    if not training.problem:
        return None
    circuit = training.problem.reading.circuit
    training.size = len(circuit.parameters) - len(training.problem.inputs), circuit.qubit_count
    return training


def _read_function(
    script: Script, switch: ProbeSwitch, use: CircuitUse, training: SeenTraining
) -> bool:
    """Reads the user's function that a circuit ran in, if that is a cost."""
    with _as_it_was(script.namespace, use.variables):
        if not (found := read_calls(switch, use.calls)):
            return False
        prober, problem, training.reason = found
        here, there = prober.evaluations[0], prober.evaluation_at(0, prober.wide_point())
    training.name, training.problem = prober.objective.name, problem
    if problem.as_loss and use.count > len(prober.evaluations):
        training.is_by_hand = True
    if not training.reason and len(prober.evaluations) == 1:
        calls = [_numbers(seen[0]) for seen in use.simulations]
        _check_data(training, _numbers(here), _numbers(there), calls)
    names = [name for name in problem.reading.circuit.parameters if name not in problem.inputs]
    weights = dict(zip(names, problem.start, strict=True))
    if set(weights) - set(problem.reading.data):
        problem.inputs |= {n: weights.pop(n) for n in problem.reading.data if n in weights}
        problem.start = list(weights.values())
    return True


def _read_circuit(
    script: Script, use: CircuitUse, uses: Sequence[CircuitUse], training: SeenTraining
) -> None:
    """Reads a circuit that has parameters of its own, with what the script measures on it."""
    last = use.simulations[-1][0]
    found = guessing.NamedCircuit("", last.source, use.framework, script.namespace)
    if not found.outline.parameters:
        return
    reading = guessing.read_found(script, found) if callable(last.source) else last.bound().reading
    problem = guessing.problem_of(use.framework, reading)
    if last.caveat:
        problem.premises.append(last.caveat)
    training.name, training.problem = getattr(last.source, "__name__", ""), problem
    values, names = last.named_values(), reading.circuit.parameters
    if values.keys() >= set(names):
        problem.inputs = {name: values[name] for name in problem.inputs}
        problem.start = [values[name] for name in names if name not in problem.inputs]
    calls = [seen[0].named_values() for seen in use.simulations]
    is_weight = np.array([name in names and name not in problem.inputs for name in values])
    rows = [np.array(list(call.values())) for call in calls if call.keys() == values.keys()]
    _check_data(training, rows[-1], rows[-1] + is_weight, rows)

    peers = (o for o in uses if o.rank >= use.rank and o.sources and o.sources[0][1] is last.source)
    measured = {tuple(_observables(seen)) for peer in peers for seen in peer.simulations} - {()}
    texts = list(dict.fromkeys(text for call in sorted(measured) for text in call))
    if len(texts) == 1 and not problem.cost_error:
        problem.cost, problem.cost_name = texts[0], "the observable that is measured"
    elif len(measured) > 1 or (texts and not reading.readout_count):
        flags = [f'-o "{text}"' for text in texts if len(text) <= _MAX_QUOTED_LENGTH]
        problem.cost = ""
        problem.refusal = (
            f"The script measures several observables{script.place(use.place.line)}, and no "
            "function or optimizer shows how it combines them. Name the cost, as with "
            f"{guessing.listed(flags or ['-o NAME for a variable'], 'or')}."
        )


def _check_data(training: SeenTraining, here: Any, there: Any, calls: Sequence[Any]) -> None:
    """Notes if the numbers that are no weights changed from call to call.

    Args:
        here, there: A circuit's numbers at two points, which show those that are weights.
        calls: Its numbers in some of the script's own calls.
    """
    rows = np.array([row for row in calls if len(row) == len(here)]).reshape(-1, len(here) or 1)
    if not len(here) == len(there) == rows.shape[1] or not training.problem:
        return
    has_changed = (rows != rows[:1]).any(axis=0)
    if not has_changed[here == there].any():
        return
    if has_changed[here != there].any():
        training.reason = _ROWS
    else:
        training.problem.premises.append("for one row of the script's data")


def _numbers(evaluation: CircuitRun) -> Any:
    return shape_of(evaluation.bound())[1]


def _observables(evaluations: Sequence[CircuitRun]) -> Iterator[str]:
    for readout in dict.fromkeys(evaluation.readout for evaluation in evaluations):
        if isinstance(readout, MeanReadout):
            with contextlib.suppress(QassayError):  # The circuit's own reading reports it.
                yield readout.observable()


@contextlib.contextmanager
def _as_it_was(namespace: dict[str, Any], variables: dict[str, Any]) -> Iterator[None]:
    """Gives names that the script has since reused their earlier values."""
    now = dict(namespace)
    namespace.update(variables)
    try:
        yield
    finally:
        namespace.update(now)
