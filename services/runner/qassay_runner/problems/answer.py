"""Writes a problem as a `BuildCircuitResponse`, applying any observable that was given."""

import contextlib
import re

from qassay.v1 import problem_pb2 as pb
from qassay.v1.runner_pb2 import BuildCircuitResponse
from qassay_engine.errors import QassayError
from qassay_engine.observable import DEFAULT_OBSERVABLE, format_observable, parse_observable
from qassay_frontends import observable_to_text
from qassay_frontends.noise_evidence import noise_evidence
from qassay_frontends.numbering import require_one_meaning
from qassay_runner.problems.guessing import fitting_operators, operator_terms
from qassay_runner.problems.problem import ScriptProblem
from qassay_runner.scripts.failures import encodable
from qassay_runner.scripts.running import Script
from qassay_runner.scripts.text import COST_GLOBAL
from qassay_wire.layouts import MOVED_THROUGH_LAYOUT, through_layout
from qassay_wire.noise_settings import unreadable_noise
from qassay_wire.observables import same_terms

_FACTORS = re.compile(r"([IXYZixyz]\d+)+")


class ResponseWriter:
    """Writes one response, or raises `invalid_observable` if an observable could mean two things.

    Args:
        requested: The request's observable, if it has one.
    """

    def __init__(self, script: Script, problem: ScriptProblem, requested: str) -> None:
        self._script, self._problem, self._requested = script, problem, requested
        self._reading, self._place = problem.reading, script.place(problem.line)
        self._assumptions, self._premises = list(problem.assumptions), list(problem.premises)
        self._response = BuildCircuitResponse(
            circuit=problem.reading.circuit,
            framework=problem.framework,
            circuit_variable=encodable(problem.variable),
            circuit_variables=map(encodable, problem.rivals),
            warnings=map(encodable, problem.reading.warnings),
            inputs=[pb.ScriptInput(name=n, value=value) for n, value in problem.inputs.items()],
            starting_point=problem.start,
        )

    def write(self) -> BuildCircuitResponse:
        problem, response = self._problem, self._response
        declared = self._script.namespace.get(COST_GLOBAL)
        if declared is None or problem.loss:
            self._take_own_cost()
        else:
            self._take_declared(declared)
        if self._requested and self._requested != response.observable:
            self._place_requested()
        elif not (self._requested or response.WhichOneof("declaration")):
            response.placed_observable = self._through_layout(DEFAULT_OBSERVABLE)
        if noise := self._reading.noise:
            subject = f"The script runs its circuit{self._place}"
            response.noise_refusal = encodable(unreadable_noise(subject, noise))
        if response.circuit.channels or response.circuit.HasField("noise_model"):
            response.evidence.append(noise_evidence(response.circuit, problem.line))
        held = problem.variable or "the one that the script runs"
        self._add_evidence(pb.PROBLEM_PART_CIRCUIT, problem.circuit_origin, held)
        count = len(self._reading.circuit.parameters) - len(problem.inputs)
        weights = f"{count:,} that the script varies" if problem.check else "the free parameters"
        if problem.inputs:
            weights += f", beside {len(problem.inputs):,} that hold data"
        self._add_evidence(pb.PROBLEM_PART_WEIGHTS, problem.weights_origin, weights)
        response.assumptions.extend(map(encodable, [*self._assumptions, *self._script.notes]))
        response.premises.extend(map(encodable, self._premises))
        return response

    def _add_evidence(
        self, part: pb.ProblemPart.ValueType, origin: pb.Origin.ValueType, detail: str
    ) -> None:
        line = None if origin == pb.ORIGIN_GIVEN else self._problem.line
        self._response.evidence.add(part=part, origin=origin, line=line, detail=encodable(detail))

    def _take_own_cost(self) -> None:
        problem, response = self._problem, self._response
        if problem.refusal:
            response.cost_refusal = encodable(problem.refusal)
        elif problem.loss:
            response.MergeFrom(BuildCircuitResponse(loss=problem.loss, data=problem.data))
            response.inputs_are_derived = problem.inputs_are_derived
            detail = "; ".join(filter(None, [problem.cost_name, problem.check]))
            self._add_evidence(pb.PROBLEM_PART_COST, problem.cost_origin, detail)
        elif problem.cost_error:
            response.observable_error = encodable(problem.cost_error)
        elif problem.cost:
            response.observable = problem.cost
            detail = "; ".join(filter(None, [problem.cost_name, problem.check]))
            self._add_evidence(pb.PROBLEM_PART_COST, problem.cost_origin, detail)
            if problem.cost_origin == pb.ORIGIN_ASSUMED and not self._requested:
                self._premises.insert(0, f"assuming that the cost is {problem.cost_name:.80}")
                self._assumptions.append(
                    f"Nothing shows what the script minimizes, so its cost is assumed to be "
                    f"{problem.cost_name:.80}. Name another with -o."
                )

    def _take_declared(self, declared: object) -> None:
        """Takes the script's declared cost. A bad one is only reported: `-o` may replace it."""
        problem, response, width = self._problem, self._response, self._reading.circuit.qubit_count
        try:
            text = observable_to_text(declared, self._reading.qubits)
            own_width = getattr(declared, "num_qubits", 0)
            if isinstance(declared, str):
                require_one_meaning(text, self._reading, COST_GLOBAL)
                if not self._requested:
                    response.placed_observable = self._through_layout(text)
            elif 0 < own_width != width and (terms := operator_terms(declared, self._reading)):
                text, own_width = format_observable(terms), width
                self._assumptions.append(MOVED_THROUGH_LAYOUT)
        except QassayError as error:
            response.observable_error = encodable(f"{COST_GLOBAL}: {error.message}")
            return
        if not text:
            self._take_own_cost()
            return
        response.observable, response.observable_qubit_count = encodable(text), own_width
        self._add_evidence(pb.PROBLEM_PART_COST, pb.ORIGIN_GIVEN, COST_GLOBAL)
        has_own = problem.cost and problem.cost_origin == pb.ORIGIN_READ
        if (problem.refusal and problem.line) or (has_own and not self._is_own_cost(text)):
            self._assumptions.append(f"{COST_GLOBAL} overrides the script's own cost{self._place}.")
            if not self._requested:
                self._premises.insert(0, f"with {COST_GLOBAL} in place of the script's own cost")

    def _is_own_cost(self, text: str) -> bool:
        width = self._reading.circuit.qubit_count
        with contextlib.suppress(QassayError):
            given = parse_observable(self._response.placed_observable or text, width)
            own = parse_observable(self._problem.cost, width)
            return same_terms(own, given, 1e-9)
        return False

    def _place_requested(self) -> None:
        text = self._requested
        if all(part.isidentifier() for part in text.split(".")) and not _FACTORS.fullmatch(text):
            if terms := fitting_operators(self._script, self._problem).get(text):
                self._response.placed_observable = format_observable(terms)
            return
        require_one_meaning(text, self._reading, COST_GLOBAL)
        self._response.placed_observable = self._through_layout(text)

    def _through_layout(self, text: str) -> str:
        reading = self._reading
        if placed := through_layout(text, reading.layout, reading.circuit.qubit_count):
            self._assumptions.append(MOVED_THROUGH_LAYOUT)
        return placed
