"""Parses and runs an OpenQASM program, to give a `Circuit` message."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from qassay.v1 import circuit_pb2 as pb
from qassay_frontends.qasm.expressions import Node
from qassay_frontends.qasm.interpreter import Interpreter
from qassay_frontends.qasm.results import ResultPragma, read_result
from qassay_frontends.qasm.syntax import ParsedFile, parse
from qassay_frontends.refusals import at_line, fault
from qassay_frontends.steps import angles_of, blocks_to_proto
from qassay_frontends.symbols import Untraceable


class QasmProgram(NamedTuple):
    """What a file says.

    Attributes:
        settable: The names that `params` can set, with their values.
        warnings: Reasons to doubt that the circuit is the one that was meant.
        results: Its Braket pragmas `result`.
        starting_point: The number that each parameter stands for, if numbers are weights.
    """

    circuit: pb.Circuit
    settable: dict[str, Any]
    warnings: list[str]
    results: list[ResultPragma]
    starting_point: list[float]


@contextmanager
def without_collection() -> Iterator[None]:
    """Pauses the garbage collector, which would walk a long file's tuples again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@without_collection()
def read_program(
    code: str | ParsedFile,
    files: Mapping[str, bytes] | None = None,
    params: Mapping[str, Any] | None = None,
    *,
    numbers_are_weights: bool = False,
) -> QasmProgram:
    """Returns a program with its loops unrolled, and one instruction for each application.

    Args:
        code: OpenQASM 2 or 3, as text or already parsed.
        files: What it may include, by path.
        params: Values for its top-level `const`s and its integer `input`s.
        numbers_are_weights: Whether the numbers in its angles become its parameters. It must
            then have none of its own.

    Raises:
        QassayError: `compile_error`, `unsupported_gate` or `too_many_qubits`, with the line.

    Examples:
        >>> circuit = read_program("input float t; qubit[2] q; ry(t) q;").circuit
        >>> [(i.gate, list(i.qubits)) for i in circuit.instructions], list(circuit.parameters)
        ([('ry', [0]), ('ry', [1])], ['t'])
    """
    parsed = parse(code) if isinstance(code, str) else code
    run = Interpreter(parsed, files or {}, params or {}, numbers_are_weights)
    try:
        run.run(parsed.statements)
        return _finish(run)
    except RecursionError:
        error = fault("The program's calls are nested too deeply. Flatten them, or end them.")
        raise at_line(error, run.output.line) from None
    finally:
        run.output.blocks.clear()  # The interpreter has cycles, which only the collector frees.


def _finish(run: Interpreter) -> QasmProgram:
    output, inputs = run.output, run.variables.inputs
    results = [_result(run, line, text) for line, text in run.result_pragmas]
    start = run.weights.name_those_in(angles_of(output.blocks)) if run.weights.is_on else {}
    order = [index for name in sorted(inputs) for index in inputs[name]]
    circuit = blocks_to_proto(output.message, output.blocks, output.graph, order or list(start))
    settable, warnings = run.variables.settable, list(output.warnings.values())
    return QasmProgram(circuit, settable, warnings, results, list(start.values()))


def _result(run: Interpreter, line: int, text: str) -> ResultPragma:
    def qubits_of(node: Node) -> Sequence[int]:
        try:
            return run.evaluator.qubits(node, run.globals).indices
        except Untraceable:
            raise fault("A result's qubits must be known before the circuit runs.") from None

    return read_result(text, line, qubits_of, run.output.message.qubit_count)
