"""Reads an objective as a loss over rows, and gathers the rows of its later minibatches."""

import itertools
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay.v1.loss_pb2 import Loss
from qassay_engine.arrays import Floats
from qassay_engine.errors import QassayError
from qassay_frontends.random_states import RandomStates
from qassay_frontends.watching import MeanReadout, OutcomeReadout, StateReadout
from qassay_runner.problems.checks import add_premises
from qassay_runner.problems.losses.checking import check_loss
from qassay_runner.problems.losses.message import data_message, loss_message
from qassay_runner.problems.losses.rows import RowData, RowReader, SharedCircuit
from qassay_runner.problems.losses.terms import LinearParts, Program, divide_by_rows, joins_repeats
from qassay_runner.problems.losses.tracing import trace_objective
from qassay_runner.problems.probing import Prober
from qassay_runner.problems.problem import ScriptProblem, unreadable
from qassay_wire.premises import OWN_LOSS

CHANGES = "changes its cost from step to step, other than as one loss over batches of data does"

# Minibatches are gathered until so many runs are read, or so many in a row add nothing.
_MAX_GATHERED_RUNS, _MAX_IDLE_BATCHES = 1000, 8


class _Row(NamedTuple):
    data: RowData
    terms: Program


class LossReading:
    """A script's loss, as far as it has been seen.

    Raises:
        QassayError: `unsupported_cost` if it cannot be followed, or a reader's own error.
    """

    def __init__(self, prober: Prober) -> None:
        draws = _Draws(prober.namespaces())
        try:
            self._read_first(draws.steady(prober))
            self._read_further_draws(prober, draws)
        finally:
            draws.restore()

    def _read_further_draws(self, prober: Prober, draws: "_Draws") -> None:
        """A function that draws its own minibatch shows more rows each time that it draws."""
        try:
            while draws.advance() and self.add_batch(draws.steady(prober)):
                pass
        except QassayError:
            raise unreadable(
                "has a cost that draws random numbers for more than its rows"
            ) from None

    def _read_first(self, prober: Prober) -> None:
        self._prober = prober
        parts, used = _trace(prober)
        self._reader = RowReader(prober, used)
        self._rows, self._total = self._divide(prober, parts, used)
        self._batch_size, self._batch_count = len(self._rows), 1
        self._run_count, self._idle_count = len(prober.evaluations), 0
        self._clash_count = 0
        self._run = prober.evaluations[used[0]]
        measuring = (run for run in prober.evaluations if not isinstance(run.readout, StateReadout))
        needed = {prober.evaluations[index].bound for index in used}
        self._idle_runs = len({run.bound for run in measuring} - needed)
        self._check = check_loss(prober, *self._messages())

    def add_batch(self, prober: Prober) -> bool:
        """Adds the rows that are new in a later step, and returns whether more are worth seeing.

        Raises:
            QassayError: `unsupported_cost` if the loss itself has changed.
        """
        if self._run_count >= _MAX_GATHERED_RUNS or self._idle_count >= _MAX_IDLE_BATCHES:
            return False
        rows, total = self._divide(prober, *_trace(prober))
        self._run_count += len(prober.evaluations)
        self._idle_count += 1
        if len(rows) != self._batch_size:
            return True  # In a sum, the rows of a short last batch would count for less.
        known = {(_key(row.data.factors), row.terms) for row in self._rows}
        new = {(_key(row.data.factors), row.terms): row for row in rows}
        new = {key: row for key, row in new.items() if key not in known}
        seen = {factors for factors, _ in known}
        # Real data has a few equal rows with different labels. More mean that the formula changes.
        self._clash_count += sum(factors in seen for factors, _ in new)
        if total != self._total or self._clash_count > 1 + len(known) // 10:
            raise unreadable(CHANGES)
        if self._batch_count == 1 and new:  # A row that was drawn twice then counts once too.
            self._rows = list({(_key(r.data.factors), r.terms): r for r in self._rows}.values())
        self._rows += new.values()
        self._batch_count += 1
        self._idle_count *= not new
        return True

    def problem(self) -> ScriptProblem:
        shared, loss = self._messages()
        weighted, start = shared.weighted, self._prober.objective.start
        names = weighted.reading.circuit.parameters
        problem = ScriptProblem(
            self._run.framework,
            weighted.reading,
            check=self._check,
            inputs={**weighted.data, **dict.fromkeys(shared.columns)},
            start=[start[weighted.places[name]] for name in names if name in weighted.places],
            loss=loss,
            inputs_are_derived=shared.is_derived,
        )
        premise, count = OWN_LOSS, len(self._rows)
        if shared.columns:
            problem.data = data_message(shared.columns, loss)
            premise += f" over {count:,} rows"
        if self._batch_count > 1 and count != self._batch_size:
            premise += " of its minibatches"
            problem.assumptions.append(
                f"The script trains on minibatches of {self._batch_size:,}. The loss is taken over "
                f"the {count:,} distinct rows of its first {self._batch_count:,} minibatches at "
                "once, scaled to the size of one."
            )
        if self._idle_runs:
            problem.assumptions.append(
                f"The loss does not depend on the results of {self._idle_runs:,} of the circuits "
                "that it runs, so they are not among its rows. That happens to a class that the "
                "model has no output for."
            )
        problem.premises += [premise, *filter(None, [self._run.caveat])]
        add_premises(self._prober, self._run, problem)
        return problem

    def _messages(self) -> tuple[SharedCircuit, Loss]:
        shared = self._reader.circuit([row.data for row in self._rows])
        if len(self._rows) > 1 and not shared.columns:
            raise unreadable("minimizes a loss that treats runs of one circuit in different ways")
        users = Counter(k for row in self._rows for k in {*row.terms.steps} if k[0] == "weight")
        if 1 < len(self._rows) <= sum(count == 1 for count in users.values()):
            raise unreadable(
                "trains a number of its own for each row, as it does if its labels lack "
                "requires_grad=False"
            )
        names = {place: name for name, place in shared.weighted.places.items()}
        loss = loss_message([row.terms for row in self._rows], self._total, names)
        for place in names.keys() - self._reader.turning_weights:
            if names[place] in loss.weights:
                loss.classical_starts[names[place]] = self._prober.objective.start[place]
        return shared, loss

    def _divide(
        self, prober: Prober, parts: LinearParts, used: list[int]
    ) -> tuple[list[_Row], Program]:
        """Runs with the same data are one row, unless they measure the same for separate terms."""
        data = dict(zip(used, self._reader.read(prober, used), strict=True))
        readouts = [run.readout for run in prober.evaluations]
        keys: list[Hashable] = [_key(data[index].factors) for index in used]
        turns: Counter[Hashable] = Counter()
        repeats = []
        for index, key in zip(used, keys, strict=True):
            readout = readouts[index]
            measured = readout.observable() if isinstance(readout, MeanReadout) else readout
            turns[key, measured] += 1
            repeats.append((key, turns[key, measured]))

        rows, apart = _numbered(used, keys), _numbered(used, repeats)
        if len(set(keys)) > 1 and not joins_repeats(parts.trace, rows, apart):
            rows = apart
        programs, total = divide_by_rows(parts, readouts, rows)
        own = {row: data[index] for index, row in rows.items()}
        return [_Row(own[row], program) for row, program in enumerate(programs)], total


def _numbered(used: Sequence[int], identities: Sequence[Hashable]) -> dict[int, int]:
    """Returns a row for each evaluation, which is the same for those of one identity."""
    places = {identity: row for row, identity in enumerate(dict.fromkeys(identities))}
    return {index: places[identity] for index, identity in zip(used, identities, strict=True)}


def _trace(prober: Prober) -> tuple[LinearParts, list[int]]:
    """Returns the objective's formula, and the places of the evaluations that it depends on."""
    parts = LinearParts(trace_objective(prober))
    if not (used := sorted({leaf.evaluation for leaf in parts.readout_leaves})):
        raise unreadable("has a cost that was not seen to depend on what its circuits measure")
    for run in (prober.evaluations[index] for index in used):
        if isinstance(run.readout, OutcomeReadout) and max(run.readout.qubits) >= run.qubit_count:
            raise unreadable("makes its cost from a bit that is measured before the circuit ends")
    there = prober.evaluations_at(prober.wide_point())
    for pair in ((prober.evaluations[index].readout, there[index].readout) for index in used):
        if len({one.observable() for one in pair if isinstance(one, MeanReadout)}) > 1:
            raise unreadable("measures an observable that changes with its weights or by chance")
    return parts, used


def _key(factors: Floats) -> Hashable:
    return tuple(np.trim_zeros(factors.round(9) + 0.0, "b").tolist())


class _Draws:
    """The random generators that a script may draw from, held at one state."""

    def __init__(self, namespaces: Sequence[dict[str, Any]]) -> None:
        values = itertools.chain.from_iterable(namespace.values() for namespace in namespaces)
        self._own = [
            one.bit_generator for one in values if issubclass(type(one), np.random.Generator)
        ]
        self._first = self._held = self._after = self._states()

    def steady(self, prober: Prober) -> Prober:
        """Returns a prober whose every call makes the same draws."""

        def call(point: Floats) -> Any:
            self._set(self._held)
            result = prober.objective.call(point)
            if prober.is_probing:  # A real simulator draws its shots from the same generators.
                self._after = self._states()
            return result

        return prober.of(prober.objective._replace(call=call))

    def advance(self) -> bool:
        """Moves on past one call's draws, and returns whether it made any."""
        self._set(self._after)
        (held, own), self._held = self._held, self._after
        return held.have_moved() or own != self._after[1]

    def restore(self) -> None:
        self._set(self._first)

    def _states(self) -> tuple[RandomStates, list[Any]]:
        return RandomStates(), [generator.state for generator in self._own]

    def _set(self, states: tuple[RandomStates, list[Any]]) -> None:
        states[0].restore()
        for generator, state in zip(self._own, states[1], strict=True):
            generator.state = state
