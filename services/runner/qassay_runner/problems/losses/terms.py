"""Divides a traced formula into each row's terms, and a total of their means."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.pauli import IDENTITY, Pauli, PauliSum
from qassay_frontends.watching import MeanReadout, OutcomeReadout, Readout
from qassay_runner.problems.costs import MeanRange
from qassay_runner.problems.losses.tracing import Leaf, Trace
from qassay_runner.problems.problem import unreadable
from qassay_runner.problems.vectors import walsh
from qassay_wire.layouts import moved
from qassay_wire.limits import MAX_LOSS_TERMS

# What a node depends on, if that is not one row.
_NO_ROW, _SEVERAL_ROWS = -1, -2


class Program(NamedTuple):
    """A formula whose numbers are kept apart, so that rows which differ only in those look alike.

    Attributes:
        steps: `("constant",)` for the next of the numbers; `("readout", observable)`, with the
            observable's terms as pairs; `("weight", place)`; `("mean", term)`; or a function's name
            and the places of earlier steps.
        results: Places among the steps.
    """

    steps: tuple[tuple[Any, ...], ...]
    numbers: tuple[float, ...]
    results: tuple[int, ...]


class _Sum(NamedTuple):
    """A constant, plus a multiple of each of some nodes that are no sums."""

    constant: float
    parts: dict[int, float]


class LinearParts:
    """A trace, with each run of additions and multiples gathered into one sum.

    Attributes:
        readout_leaves: Those that the result depends on.
    """

    def __init__(self, trace: Trace) -> None:
        self.trace, nodes = trace, trace.graph.nodes
        self._links: dict[int, _Sum] = {}
        self._sums: dict[int, _Sum] = {}
        operands: dict[int, list[int]] = {}
        for index, (kind, *rest) in enumerate(nodes[: trace.result + 1]):
            if link := self._as_link(kind, rest):
                self._links[index] = link
            else:
                operands[index] = [] if kind == "parameter" else rest
        reached = set(self.sum_at(trace.result).parts)
        for index in reversed(operands):
            for operand in operands[index] if index in reached else ():
                reached.update(self.sum_at(operand).parts)
        leaves = map(self.leaf_at, sorted(reached))
        self.readout_leaves = [leaf for leaf in leaves if isinstance(leaf, Leaf)]

    def leaf_at(self, node: int) -> Leaf | int | None:
        kind, index, *_ = self.trace.graph.nodes[node]
        return self.trace.leaves[index] if kind == "parameter" else None

    def sum_at(self, node: int) -> _Sum:
        if node not in self._sums:
            self._sums[node] = self.multiplied_out(node, ())
        return self._sums[node]

    def multiplied_out(self, node: int, kept: Container[int]) -> _Sum:
        """Returns a node as a sum, in which those that are `kept` stay whole."""
        factors, pending, constant, parts = {node: 1.0}, [-node], 0.0, {}
        while pending:
            factor = factors[here := -heapq.heappop(pending)]
            if here not in self._links or here in kept:
                parts[here] = factor
                continue
            constant += factor * self._links[here].constant if factor else 0.0
            for part, multiple in self._links[here].parts.items():
                if part not in factors:
                    heapq.heappush(pending, -part)
                factors[part] = factors.get(part, 0.0) + factor * multiple
        return _Sum(constant, {k: c for k, c in sorted(parts.items()) if c})

    def _as_link(self, kind: str, rest: Sequence[Any]) -> _Sum | None:
        """Returns a node as a sum of earlier ones, if it is linear in them."""
        if kind in ("constant", "parameter"):
            return _Sum(rest[0], {}) if kind == "constant" else None
        if kind in ("add", "subtract"):
            first, second = rest
            parts = {first: 1.0}
            parts[second] = parts.get(second, 0.0) + (1 if kind == "add" else -1)
            return _Sum(0.0, parts)
        for place in {"multiply": (1, 0), "divide": (1,)}.get(kind, ()):
            other = self.sum_at(rest[place])
            if not other.parts and (kind == "multiply" or other.constant):
                factor = other.constant if kind == "multiply" else 1 / other.constant
                return _Sum(0.0, {rest[1 - place]: factor})
        sums = [self.sum_at(operand) for operand in rest]
        if any(one.parts for one in sums):
            return None
        return _Sum(getattr(np, kind)(*(one.constant for one in sums)), {})


def divide_by_rows(
    parts: LinearParts, readouts: Sequence[Readout], rows: Mapping[int, int], batch_size: int | None
) -> tuple[list[Program], Program]:
    """Returns each row's terms, and the total.

    Args:
        readouts: That of each evaluation.
        rows: The row, from 0, of each evaluation that the formula uses.
        batch_size: The count of rows that the terms are to be averaged over, if not of these.

    Raises:
        QassayError: `unsupported_cost` if it joins the rows in too many ways.
    """
    joined = _RowDivider(parts, readouts, rows, batch_size, joins_readouts=True).programs()
    count = len(observables_in(joined[0]))
    if count <= 2:
        return joined
    # Factors that differ from row to row would give each row an observable of its own.
    apart = _RowDivider(parts, readouts, rows, batch_size, joins_readouts=False).programs()
    return apart if len(observables_in(apart[0])) < count else joined


def joins_repeats(trace: Trace, rows: Mapping[int, int], repeats: Mapping[int, int]) -> bool:
    """Returns whether a formula combines the runs of one row before it sums over the rows.

    Args:
        rows, repeats: Each evaluation's row, with its repeats taken as one row and as several.
    """
    apart = _rows_of_nodes(trace, repeats)
    # A running sum also joins its first two rows, which may be equal by chance.
    return len({row for k, row in _rows_of_nodes(trace, rows).items() if k not in apart}) > 1


def observables_in(programs: Sequence[Program]) -> list[Hashable]:
    steps = (step for program in programs for step in program.steps)
    return list(dict.fromkeys(step[1] for step in steps if step[0] == "readout"))


def _rows_of_nodes(trace: Trace, rows: Mapping[int, int]) -> dict[int, int]:
    """Returns the row of each node that was computed from the readouts of just one."""
    nodes, found = trace.graph.nodes[: trace.result + 1], list[int]()
    for kind, *rest in nodes:
        if kind == "parameter":
            leaf = trace.leaves[rest[0]]
            own = {rows.get(leaf.evaluation, _NO_ROW)} if isinstance(leaf, Leaf) else set()
        else:
            own = set() if kind == "constant" else {found[operand] for operand in rest}
        own.discard(_NO_ROW)
        found.append(_SEVERAL_ROWS if len(own) > 1 else next(iter(own), _NO_ROW))
    single = {node: row for node, row in enumerate(found) if row >= 0}

    def offset_kind(node: int) -> str:
        kind, *rest = nodes[node]
        return kind if kind in ("add", "subtract") and found[rest[0]] == _NO_ROW else ""

    # What a running sum starts from, such as a penalty, is no part of the first row in it.
    for (kind, *rest), row in zip(nodes, found, strict=True):
        is_first = row == _SEVERAL_ROWS and kind in ("add", "subtract")
        if is_first and min(found[k] for k in rest) >= 0:
            first, second = rest
            if offset_kind(first) not in ("", offset_kind(second)):
                single.pop(first, None)
    return single


class _ProgramWriter:
    def __init__(self) -> None:
        self.steps: list[tuple[Any, ...]] = []
        self.numbers: list[float] = []
        self.places: dict[Hashable, int] = {}

    def step(self, *step: Any) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def sum(self, constant: float, multiples: Sequence[tuple[float, int]]) -> int:
        total = self._number(constant)
        for factor, place in multiples:
            total = self.step("add", total, self.step("multiply", self._number(factor), place))
        return total

    def program(self, results: Sequence[int]) -> Program:
        return Program(tuple(self.steps), tuple(self.numbers), tuple(results))

    def _number(self, value: float) -> int:
        # Rounding makes equal numbers of those that only the order of a sum set apart.
        self.numbers.append(float(f"{value:.15g}") + 0.0)
        return self.step("constant")


class _RowDivider:
    def __init__(
        self,
        parts: LinearParts,
        readouts: Sequence[Readout],
        rows: Mapping[int, int],
        batch_size: int | None,
        *,
        joins_readouts: bool,
    ) -> None:
        self._parts, self._readouts, self._joins_readouts = parts, readouts, joins_readouts
        self._row_count = max(rows.values()) + 1
        self._batch_size = batch_size or self._row_count
        self._terms: list[dict[int, dict[int, float]]] = []
        self._row_of = _rows_of_nodes(parts.trace, rows)

    def programs(self) -> tuple[list[Program], Program]:
        writer = _ProgramWriter()
        total = writer.program([self._in_total(writer, self._parts.trace.result)])
        programs = []
        for row in range(self._row_count):
            writer = _ProgramWriter()
            results = [self._in_row(writer, term.get(row, {})) for term in self._terms]
            programs.append(writer.program(results))
        return programs, total

    def _in_total(self, writer: _ProgramWriter, start: int) -> int:
        """A row keeps whatever the script added to it, since that may depend on its label."""
        whole = self._parts.multiplied_out(start, self._row_of)
        term: defaultdict[int, dict[int, float]] = defaultdict(dict)
        multiples = []
        for node, factor in whole.parts.items():
            if node in self._row_of:
                term[self._row_of[node]][node] = factor * self._batch_size
            else:
                multiples.append((factor, self._node(writer, node, self._in_total)))
        if term:
            if len(self._terms) == MAX_LOSS_TERMS:
                raise unreadable(
                    f"minimizes a loss that joins its rows in over {MAX_LOSS_TERMS} ways, as one "
                    "over pairs of rows does"
                )
            multiples.append((1.0, writer.step("mean", len(self._terms))))
            self._terms.append(term)
        return writer.sum(whole.constant, multiples)

    def _in_row(self, writer: _ProgramWriter, factors: Mapping[int, float]) -> int:
        """Writes the sum of multiples of some of one row's nodes."""
        constant, multiples = 0.0, []
        parts: defaultdict[int, float] = defaultdict(float)
        for node, factor in factors.items():
            constant += factor * self._parts.sum_at(node).constant
            for part, multiple in self._parts.sum_at(node).parts.items():
                parts[part] += factor * multiple
        groups: defaultdict[int, dict[Leaf, float]] = defaultdict(dict)
        for node, factor in parts.items():
            if isinstance(leaf := self._parts.leaf_at(node), Leaf):
                groups[0 if self._joins_readouts else node][leaf] = factor
            else:
                place = self._node(writer, node, lambda own, k: self._in_row(own, {k: 1.0}))
                multiples.append((factor, place))
        for group in groups.values():
            terms = self._observable(group)
            constant += terms.pop(IDENTITY, 0.0)
            if terms:
                lead = next(iter(terms.values()))
                pairs = tuple((pauli, float(f"{c / lead:.14g}")) for pauli, c in terms.items())
                multiples.append((lead, writer.step("readout", pairs)))
        return writer.sum(constant, multiples)

    def _node(
        self, writer: _ProgramWriter, node: int, write: Callable[[_ProgramWriter, int], int]
    ) -> int:
        """Writes a weight, or a function of some sums, unless that is written already."""
        if node not in writer.places:
            if (weight := self._parts.leaf_at(node)) is not None:
                writer.places[node] = writer.step("weight", weight)
                return writer.places[node]
            function, *operands = self._parts.trace.graph.nodes[node]
            for operand in operands:
                if ("sum", operand) not in writer.places:
                    writer.places["sum", operand] = write(writer, operand)
            places = (writer.places["sum", operand] for operand in operands)
            writer.places[node] = writer.step(function, *places)
        return writer.places[node]

    def _observable(self, factors: Mapping[Leaf, float]) -> PauliSum:
        """Returns the observable whose mean is a sum of one row's readouts, in a fixed order."""
        total: defaultdict[Pauli, float] = defaultdict(float)
        diagonals: dict[OutcomeReadout, Any] = {}
        for (evaluation, outcome), factor in factors.items():
            readout = self._readouts[evaluation]
            if isinstance(readout, MeanReadout):
                for pauli, coefficient in MeanRange(readout).terms.items():
                    total[pauli] += factor * coefficient
            elif isinstance(readout, OutcomeReadout):
                diagonals.setdefault(readout, np.zeros(1 << len(readout.qubits)))[outcome] += factor
        for readout, diagonal in diagonals.items():
            strings = enumerate((walsh(diagonal) / len(diagonal)).tolist())
            for pauli, c in moved(
                {Pauli(z=mask): c for mask, c in strings}, readout.qubits
            ).items():
                total[pauli] += c
        floor = 1e-14 * max((abs(c) for p, c in total.items() if p != IDENTITY), default=0.0)
        return {p: c for p, c in sorted(total.items()) if abs(c) > floor or p == IDENTITY}
