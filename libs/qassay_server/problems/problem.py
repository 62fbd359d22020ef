"""Combines what was read from a script with the request, and records each part's source."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from qassay.v1 import problem_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.data_pb2 import DataSet
from qassay.v1.loss_pb2 import LOSS_NAME_MSE, Loss
from qassay.v1.noise_pb2 import NoiseSettings
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay.v1.trainability_pb2 import InputSetting
from qassay_engine.errors import QassayError
from qassay_engine.observable import DEFAULT_OBSERVABLE, parse_observable
from qassay_frontends.notebooks import as_script
from qassay_server.problems import script_claims
from qassay_server.problems.learning import (
    LearningRequest,
    chosen_data,
    classical_inputs,
    given_loss,
    reads_class_from_qubits,
    stretched_output,
)
from qassay_wire.limits import MAX_QUBITS
from qassay_wire.noise_settings import (
    HOW_TO_NAME_NOISE,
    WITHOUT_SCRIPTS_NOISE,
    given_sources,
    ignores_channels,
    replaces_own_noise,
)
from qassay_wire.observables import abbreviated, is_abbreviated, same_terms
from qassay_wire.premises import HOW_TO_NAME_THE_COST, NAME_AN_OBSERVABLE, OWN_LOSS, is_about_cost
from qassay_wire.text import cut

_MAX_NAMED_CIRCUITS = 8
# Longer observables, or those of wider circuits, are compared only as text.
_MAX_PARSED_LENGTH = 200_000
_ABOUT_DATA = re.compile(r"\b(data|inputs?)\b")


@dataclass
class Problem:
    """The circuit, cost and inputs that an inspect, a lint or a job works on.

    Attributes:
        built: What the runner returned, with the circuit.
        script: The text that lines refer to. Empty for a circuit sent as data.
        observable: The text to analyse. Empty if the script's cost cannot be taken.
        inputs: The script's data inputs, and then the request's.
        data: The rows that fill some of those, which it names.
        loss: What is minimized over them. Without one, the observable's mean is.
        evidence: Where each part came from, by part.
        assumptions: Whole sentences on what was guessed, chosen or replaced.
        premises: The clauses that a verdict's first sentence must carry.
        override: The premise, if there is one, that the request replaces the script's own cost.
        refusal: Why the problem can be inspected and linted, but not analysed.
    """

    built: BuildCircuitResponse
    script: str
    evidence: dict[int, pb.Evidence]
    assumptions: list[str]
    premises: list[str]
    observable: str = ""
    inputs: list[InputSetting] = field(default_factory=list)
    data: DataSet | None = None
    loss: Loss | None = None
    override: str = ""
    refusal: QassayError | None = None

    def is_assumed(self, part: pb.ProblemPart.ValueType) -> bool:
        return part in self.evidence and self.evidence[part].origin == pb.ORIGIN_ASSUMED

    @property
    def cost_is_assumed(self) -> bool:
        return self.is_assumed(pb.PROBLEM_PART_COST)

    @property
    def loss_premise(self) -> str:
        """The premise that names the loss, if there is one. It comes first."""
        return self.premises[0] if self.loss and self.premises else ""

    @property
    def listed_evidence(self) -> list[pb.Evidence]:
        return [self.evidence[part] for part in sorted(self.evidence)]

    @property
    def choice_notes(self) -> list[str]:
        """Says which circuit was taken, if the script left several."""
        chosen = self.built.circuit_variable
        others = [name for name in self.built.circuit_variables if name != chosen]
        listed = ", ".join(others[:_MAX_NAMED_CIRCUITS])
        if len(others) > _MAX_NAMED_CIRCUITS:
            listed += ", …"
        return [f"chose the circuit {chosen}, and not {listed}"] if chosen and others else []


async def pose_problem(
    ansatz: Source | Circuit,
    built: BuildCircuitResponse,
    observable: str,
    inputs: Sequence[InputSetting] = (),
    noise: NoiseSettings | None = None,
    *,
    learning: LearningRequest | None = None,
    needs_cost: bool = True,
) -> Problem:
    """Returns the problem. The request's observable, inputs, data and noise come first.

    Without `needs_cost`, a cost that cannot be taken is no fault, and no premise speaks of one.
    Only a job has `learning`. Without it, the problem has no rows and no loss.

    Raises:
        QassayError: `invalid_observable` if the script declares a bad one and the request names
            none, or `invalid_angle` for data that is no number.
    """
    script = await asyncio.to_thread(as_script, ansatz.code) if isinstance(ansatz, Source) else ""
    problem = Problem(
        built,
        script,
        script_claims.evidence_of(built, script),
        script_claims.assumptions_of(built),
        script_claims.premises_of(built),
    )
    if is_abbreviated(observable) and observable != abbreviated(built.observable):
        raise QassayError(
            "invalid_observable",
            "An abbreviated observable stands for the script's own cost, and this script's is "
            "another. Leave the observable out, or give all of its terms.",
            column=0,
        )
    if is_named := bool(observable.strip()) and not is_abbreviated(observable):
        await _take_given_cost(problem, observable)
    elif needs_cost:
        _take_own_cost(problem)
    else:
        _leave_cost_out(problem)
    _take_noise(problem, noise or NoiseSettings())
    _take_inputs(problem, inputs)
    if learning is None:
        problem.inputs[:0] = classical_inputs(built)
        return problem
    problem.data = chosen_data(built, learning.data, inputs)
    if needs_cost:
        _take_loss(problem, learning, is_named=is_named)
        await _check_output_range(problem)
    else:
        problem.inputs[:0] = classical_inputs(built)
    return problem


def _leave_cost_out(problem: Problem) -> None:
    problem.observable = DEFAULT_OBSERVABLE
    problem.evidence.pop(pb.PROBLEM_PART_COST, None)
    problem.premises = [text for text in problem.premises if not is_about_cost(text)]
    problem.assumptions = [text for text in problem.assumptions if not is_about_cost(text)]


def _take_own_cost(problem: Problem) -> None:
    built = problem.built
    if built.HasField("observable_error"):
        raise QassayError("invalid_observable", built.observable_error, column=0)
    if built.HasField("cost_refusal"):
        _refuse(problem, "unsupported_cost", built.cost_refusal)
        return
    if built.HasField("loss"):
        problem.observable = next(iter(built.loss.readouts), DEFAULT_OBSERVABLE)
        return
    problem.observable = built.placed_observable or built.observable or DEFAULT_OBSERVABLE
    if not built.observable:
        _record(problem, pb.PROBLEM_PART_COST, pb.ORIGIN_ASSUMED, "local_z, the default")
        problem.assumptions.append(
            "No cost was found, so it is assumed to be preset:local_z, the mean of Z over the "
            f"qubits. {HOW_TO_NAME_THE_COST}"
        )
        problem.premises.insert(0, "assuming that the cost is local_z")
    elif problem.cost_is_assumed and not any("assum" in text for text in problem.premises):
        problem.premises.insert(0, f"assuming that the cost is {cut(built.observable, 40)}")


async def _take_given_cost(problem: Problem, given: str) -> None:
    built, own = problem.built, problem.evidence.get(pb.PROBLEM_PART_COST)
    problem.observable = built.placed_observable or given
    owner = "the script" if problem.script else "the circuit"
    is_guess = bool(built.observable) and problem.cost_is_assumed
    if not problem.script:
        problem.premises.clear()  # The runner leaves out a script's premises about its cost.
    texts = {given.strip(), problem.observable.strip()}
    if built.observable and await _is_among(built.observable, texts, built.circuit.qubit_count):
        detail = f"named in the request, and equal to what {owner} gives"
        _record(problem, pb.PROBLEM_PART_COST, pb.ORIGIN_GIVEN, detail)
        if own and own.HasField("line"):
            problem.evidence[pb.PROBLEM_PART_COST].line = own.line
        return
    _record(problem, pb.PROBLEM_PART_COST, pb.ORIGIN_GIVEN, "named in the request")
    if built.HasField("loss"):
        problem.premises = [text for text in problem.premises if not text.startswith(OWN_LOSS)]
    elif is_guess or not (built.observable or built.cost_refusal):
        return
    problem.override = f"with the given observable in place of {owner}'s own cost"
    problem.premises.insert(0, problem.override)
    overrides = f"The given observable overrides {owner}'s own cost"
    reason = built.cost_refusal.partition(f" {NAME_AN_OBSERVABLE}")[0]
    problem.assumptions.append(
        f"{overrides}, {cut(built.observable, 64)}. Leave the observable out to analyse that."
        if built.observable
        else f"{overrides}. {script_claims.sentence(reason)}".strip()
    )


async def _is_among(own: str, texts: set[str], qubit_count: int) -> bool:
    """Returns whether one of the texts is the script's observable, however it is written."""
    if own in texts:
        return True
    if max(map(len, [own, *texts])) > _MAX_PARSED_LENGTH or qubit_count > MAX_QUBITS:
        return False

    def compare() -> bool:
        terms = parse_observable(own, qubit_count)
        return any(same_terms(terms, parse_observable(text, qubit_count)) for text in texts)

    try:
        return await asyncio.to_thread(compare)
    except QassayError:
        return False  # A worker reports a fault of the one that is analysed.


def _take_noise(problem: Problem, given: NoiseSettings) -> None:
    built, circuit = problem.built, problem.built.circuit
    owner = "the script" if problem.script else "the circuit"
    has_simulators = bool(built.noise_refusal) or circuit.HasField("noise_model")
    own = problem.evidence.pop(pb.PROBLEM_PART_NOISE, None)
    if built.noise_refusal and not replaces_own_noise(given):
        _refuse(problem, "unsupported_noise", built.noise_refusal)
    if replaces_own_noise(given):
        # The request has chosen the noise, so any that the script does not use is beside the point.
        premises, assumptions = problem.premises, problem.assumptions
        premises[:] = [text for text in premises if not text.startswith(WITHOUT_SCRIPTS_NOISE)]
        assumptions[:] = [text for text in assumptions if not text.endswith(HOW_TO_NAME_NOISE)]
    if sources := given_sources(given):
        _record(problem, pb.PROBLEM_PART_NOISE, pb.ORIGIN_GIVEN, " and ".join(sources))
    if ignores_channels(given) and (has_simulators or circuit.channels):
        problem.premises.append(f"with {owner}'s own noise left out")
        if not sources:
            _record(problem, pb.PROBLEM_PART_NOISE, pb.ORIGIN_GIVEN, "none")
    elif replaces_own_noise(given) and has_simulators:
        problem.assumptions.append(f"The given noise replaces that of {owner}'s own simulator.")
    elif not sources and circuit.HasField("noise_model"):
        _record(
            problem, pb.PROBLEM_PART_NOISE, pb.ORIGIN_READ, cut(circuit.noise_model.source, 100)
        )
    elif not sources and circuit.channels:
        _record(problem, pb.PROBLEM_PART_NOISE, pb.ORIGIN_READ, "the channels in the circuit")
    found = problem.evidence.get(pb.PROBLEM_PART_NOISE)
    if found and found.origin == pb.ORIGIN_READ and own and own.HasField("line"):
        found.line = own.line


def _take_inputs(problem: Problem, given: Sequence[InputSetting]) -> None:
    own = script_claims.inputs_of(problem.built)
    if not given:
        problem.inputs = own
        return
    if own and problem.is_assumed(pb.PROBLEM_PART_WEIGHTS):
        # The request's inputs replace the guess, so the notes about the guess are dropped.
        own = []
        problem.premises = [text for text in problem.premises if not _is_about_data(text)]
        problem.assumptions = [text for text in problem.assumptions if not _is_about_data(text)]
    problem.inputs = [*own, *given]
    source = "the script or the request" if own else "the request"
    detail = f"all but the inputs that {source} marks"
    _record(problem, pb.PROBLEM_PART_WEIGHTS, pb.ORIGIN_GIVEN, detail)


def _take_loss(problem: Problem, given: LearningRequest, *, is_named: bool) -> None:
    """Takes the request's loss, or else the script's. `is_named` says that the output is given."""
    built = problem.built
    if given == (None, None):
        if is_named:
            problem.data = None
            problem.inputs[:0] = classical_inputs(built)
        elif built.HasField("loss"):
            problem.loss = built.loss
        return
    problem.loss, premise = given_loss(given.data, given.loss)
    own = problem.evidence.get(pb.PROBLEM_PART_COST)
    if built.HasField("loss") and not problem.loss.readouts and not is_named:
        if len(built.loss.readouts) > 1:
            problem.premises.append(f"assuming that the output is {cut(problem.observable, 40)}")
        if own:
            own.detail = "the first readout of the script's own loss"
    if problem.loss.readouts or reads_class_from_qubits(given.data, problem.loss):
        if problem.cost_is_assumed:
            problem.premises = [text for text in problem.premises if not is_about_cost(text)]
            problem.assumptions = [text for text in problem.assumptions if not is_about_cost(text)]
            del problem.evidence[pb.PROBLEM_PART_COST]
        if not problem.loss.readouts:
            problem.premises.append("with the class read from its qubits")
    # The observable is now only the model's output.
    premises = (text for text in problem.premises if not text.startswith(OWN_LOSS))
    problem.premises = [text.replace("that the cost is", "that the output is") for text in premises]
    if built.HasField("loss"):
        problem.inputs[:0] = classical_inputs(built)
        problem.assumptions = [text for text in problem.assumptions if "minibatch" not in text]
        premise += "" if is_named else " in place of the script's own"
    problem.premises.insert(0, premise)


async def _check_output_range(problem: Problem) -> None:
    """Stretches an assumed output over labels that it cannot reach, or says that it cannot."""
    data, width = problem.data, problem.built.circuit.qubit_count
    is_squared_error = problem.loss and problem.loss.name == LOSS_NAME_MSE
    if not (data and is_squared_error) or data.classes or width > MAX_QUBITS:
        return
    stretched = await asyncio.to_thread(stretched_output, problem.observable, width, data.labels)
    if not stretched:
        return
    labels = f"The labels run from {min(data.labels):g} to {max(data.labels):g}"
    if problem.cost_is_assumed:
        problem.observable = stretched
        problem.premises.append("with that output scaled to the labels' range")
        problem.assumptions.append(f"{labels}, so the output is scaled and shifted to span them.")
    else:
        problem.premises.append("with labels that its output cannot reach")
        problem.assumptions.append(f"{labels}, past the observable's range. Rescale either.")


def _is_about_data(text: str) -> bool:
    return _ABOUT_DATA.search(text) is not None and "cost" not in text


def _refuse(problem: Problem, code: str, reason: str) -> None:
    problem.refusal = QassayError(code, script_claims.sentence(reason))
    problem.assumptions.append(f"This cannot be analysed as it is. {problem.refusal.message}")


def _record(
    problem: Problem, part: pb.ProblemPart.ValueType, origin: pb.Origin.ValueType, detail: str
) -> None:
    problem.evidence[part] = pb.Evidence(part=part, origin=origin, detail=detail)
