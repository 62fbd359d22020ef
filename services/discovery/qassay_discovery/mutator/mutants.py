"""Draws mutants: copies of a program with a few random edits each."""

import itertools
import re
from collections.abc import Iterable, Iterator
from random import Random

from qassay.v1.discovery_pb2 import MutateRequest, MutateResponse, Mutation
from qassay_discovery.mutator.cancelling import without_inverse_pairs
from qassay_discovery.mutator.pieces import OPERATORS, Piece, PieceGroup
from qassay_discovery.mutator.reading import find_region, read_program
from qassay_engine.errors import QassayError
from qassay_wire.candidates import check_program
from qassay_wire.discovery import CANCEL_GATES
from qassay_wire.text import without_byte_order_mark

_MAX_COUNT = 64
_MAX_EDITS = 3
_TRIES_PER_MUTANT = 8
_MARKERS = {"start_marker": "# EVOLVE-BLOCK-START", "end_marker": "# EVOLVE-BLOCK-END"}


def mutate(request: MutateRequest) -> MutateResponse:
    """Returns mutants that parse, and differ from the program and from each other.

    Raises:
        QassayError: `invalid_request` for a field out of range; `mutation_failed` for bad
            syntax, or markers that are not a pair.
    """
    count = request.mutant_count if request.HasField("mutant_count") else 1
    check_program(request.program)
    if request.seed < 0:
        raise _invalid(f"seed must not be negative, got {request.seed}.")
    if not 1 <= count <= _MAX_COUNT:
        raise _invalid(f"count must be from 1 to {_MAX_COUNT}, got {count}.")
    text = without_byte_order_mark(request.program)
    mark = request.program.removesuffix(text)
    # Statements move with their line breaks, so the last line borrows one.
    first_break = re.search(r"\r\n?|\n", text)
    borrowed = "" if text.endswith(("\r", "\n")) else first_break[0] if first_break else "\n"
    source, markers = (text + borrowed).encode(), [_marker(request, name) for name in _MARKERS]
    parent, rng = read_program(source, *markers), Random(request.seed)
    edits: Iterable[tuple[bytes, Mutation]] = (
        _edit(parent, rng) for _ in range(_TRIES_PER_MUTANT * count)
    )
    if request.cancel_gates:
        edits = itertools.chain(_cancellation(source, *markers), edits)
    response, seen = MutateResponse(), {request.program}
    for mutant, mutation in edits:
        program = mark + mutant.decode()
        program = _without_last_break(program) if borrowed else program
        if mutation.operators and program not in seen and _fits(program):
            seen.add(program)
            mutation.program = program
            response.mutations.append(mutation)
            if len(response.mutations) == count:
                break
    return response


def _cancellation(source: bytes, start: bytes, end: bytes) -> Iterator[tuple[bytes, Mutation]]:
    region = find_region(source.splitlines(keepends=True), start, end)
    shorter, pairs = without_inverse_pairs(source, region)
    if pairs:
        yield shorter, Mutation(operators=[CANCEL_GATES], description="; ".join(pairs))


def _edit(tree: PieceGroup[Piece], rng: Random) -> tuple[bytes, Mutation]:
    operators, descriptions = [], []
    for _ in range(rng.randint(1, _MAX_EDITS)):
        if operator := next(filter(tree.count, rng.sample(OPERATORS, len(OPERATORS))), None):
            tree, description = tree.edit(operator, rng)
            operators.append(operator)
            descriptions.append(description)
    return tree.text, Mutation(operators=operators, description="; ".join(descriptions))


def _without_last_break(program: str) -> str:
    rest = program.removesuffix("\n").removesuffix("\r")
    # An empty last line may be what a backslash continues onto.
    return program if rest.endswith(("\r", "\n")) else rest


def _fits(program: str) -> bool:
    try:
        check_program(program)
    except QassayError:
        return False
    return True


def _marker(request: MutateRequest, name: str) -> bytes:
    given = {field.name: value for field, value in request.ListFields()}
    marker: str = given.get(name, _MARKERS[name]).strip()
    if not marker:
        raise _invalid(f"{name} must not be blank. Leave it out to use {_MARKERS[name]!r}.")
    return marker.encode()


def _invalid(message: str) -> QassayError:
    return QassayError("invalid_request", message)
