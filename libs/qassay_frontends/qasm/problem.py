"""Reads an OpenQASM file as a whole problem: its circuit, its weights and its cost."""

from collections.abc import Mapping, Sequence
from typing import Any

from qassay.v1 import problem_pb2 as pb
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source, Value
from qassay_engine.errors import QassayError
from qassay_frontends.noise_evidence import noise_evidence
from qassay_frontends.qasm.program import QasmProgram, read_program, without_collection
from qassay_frontends.qasm.results import ResultPragma
from qassay_frontends.qasm.syntax import ParsedFile, QasmStatement, parse

_MAX_LISTED = 12
_MAX_SHOWN_LENGTH = 2000


@without_collection()
def read_problem(source: Source) -> BuildCircuitResponse:
    """Reads a file. If it has no `input` for an angle, the numbers in its angles are the weights.

    Raises:
        QassayError: What `read_program` raises, or `no_circuit` if the source names a circuit.

    Examples:
        >>> code = "qubit[2] q; ry(0.3) q; rx(pi/2) q[0]; rz(-1.2) q[1];"
        >>> code += "\\n#pragma braket result expectation x(q[1])"
        >>> problem = read_problem(Source(code=code))
        >>> list(problem.starting_point), problem.observable
        ([0.3, -1.2], 'X1')
    """
    if source.circuit_variable:
        raise QassayError("no_circuit", "An OpenQASM file is one circuit. Leave out --circuit.")
    files = {file.path: file.content for file in source.files}
    params = {name: _content(value) for name, value in source.params.items()}
    parsed = parse(source.code)
    response = BuildCircuitResponse(framework=f"openqasm{parsed.version}")
    response.evidence.add(part=pb.PROBLEM_PART_CIRCUIT, origin=pb.ORIGIN_READ, detail="the file")
    program, failure = _read_with_weights(parsed, files, params)
    if failure:
        response.assumptions.append(
            f"The numbers in the angles cannot be weights, and stay fixed. {failure}"
        )
    response.circuit.CopyFrom(program.circuit)
    response.warnings.extend(program.warnings)
    response.sweepable_params.extend(program.settable)
    for name, value in program.settable.items():
        if isinstance(value, float):
            response.settable[name].number = value
        elif isinstance(value, int) and abs(value) < 2**63:
            response.settable[name].integer = value
    if program.circuit.channels:
        response.evidence.append(noise_evidence(program.circuit))
    _describe_cost(response, program.results)
    _describe_weights(response, program)
    return response


def _read_with_weights(
    parsed: ParsedFile, files: Mapping[str, bytes], params: Mapping[str, Any]
) -> tuple[QasmProgram, str]:
    """Returns the program, and why its numbers are not its weights if it has no other."""
    # Only gates and subroutines compute with a weight. Without them, and without inputs, reading
    # with weights meets every fault that a plain reading would, so a long file is read once.
    plain = None
    if files or any(map(_needs_plain_reading, parsed.statements)):
        plain = read_program(parsed, files, params)
        if plain.circuit.parameters:
            return plain, ""
    try:
        return read_program(parsed, files, params, numbers_are_weights=True), ""
    except QassayError as error:
        failure = error.message
    return plain or read_program(parsed, files, params), failure


def _needs_plain_reading(statement: QasmStatement) -> bool:
    kind = statement.kind
    return kind in ("gate", "def") or (kind == "variable" and statement.parts[0] == "input")


def _content(value: Value) -> Any:
    kind = value.WhichOneof("kind")
    return kind and getattr(value, kind)


def _describe_cost(response: BuildCircuitResponse, results: Sequence[ResultPragma]) -> None:
    lines: dict[str, int] = {}
    for result in results:
        if result.error:
            response.observable_error = result.error
            return
        for observable in result.observables:
            lines.setdefault(observable, result.line)
    if others := [result for result in results if not result.observables]:
        listed = _listed([f"`{result.kind}` on line {result.line}" for result in others])
        response.assumptions.append(f"Results that are no expectation give no cost: {listed}.")
    if len(lines) > 1:
        flags = _listed([f"-o '{_cut(text)}' (line {line})" for text, line in lines.items()])
        response.cost_refusal = (
            f"The file asks for {len(lines)} expectations, and does not say which is the cost. "
            f"Choose one, or give a sum of them: {flags}."
        )
    elif lines:
        ((response.observable, line),) = lines.items()
        detail = "Braket's pragma `result`"
        response.evidence.add(
            part=pb.PROBLEM_PART_COST, origin=pb.ORIGIN_READ, line=line, detail=detail
        )


def _describe_weights(response: BuildCircuitResponse, program: QasmProgram) -> None:
    if not program.circuit.parameters:
        return
    evidence = response.evidence.add(part=pb.PROBLEM_PART_WEIGHTS, origin=pb.ORIGIN_READ)
    if program.starting_point:
        evidence.origin, evidence.detail = pb.ORIGIN_ASSUMED, "the numbers in the file's angles"
        response.starting_point.extend(program.starting_point)
        response.premises.append("assuming that the numbers in its angles are the weights")
        response.assumptions.append(
            "The file has no parameters, so the numbers in its angles were taken as the weights "
            "`w`, in file order. Equal numbers share a weight, as do a number and its negative, "
            "and multiples of π/4 stay fixed. To choose the weights yourself, declare each as "
            "`input float NAME;` in OpenQASM 3."
        )
        return
    evidence.detail = "the file's inputs"
    gradients = [result for result in program.results if result.kind == "adjoint_gradient"]
    named = {name for result in gradients for name in result.differentiated}
    data = [name for name in program.circuit.parameters if name.partition("[")[0] not in named]
    if 0 < len(data) < len(program.circuit.parameters):
        evidence.line = gradients[0].line
        evidence.detail = "the inputs that the file differentiates"
        response.inputs.extend(pb.ScriptInput(name=name) for name in data)
        response.assumptions.append(
            f"The file asks for no derivative by these inputs, so they hold data: {_listed(data)}."
        )


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN_LENGTH else f"{text[:_MAX_SHOWN_LENGTH]}…"


def _listed(items: Sequence[str]) -> str:
    hidden = len(items) - _MAX_LISTED
    return ", ".join(items[:_MAX_LISTED]) + (f", and {hidden} more" if hidden > 0 else "")
