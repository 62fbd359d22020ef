"""Reads an objective as a loss over rows, and gathers the rows of its later minibatches."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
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
        self._rows, self._total = self._dividing(prober, parts, used)(None)
        self._batch_size, self._batch_count = len(self._rows), 1
        self._run_count, self._idle_count = len(prober.evaluations), 0
        self._clash_count = 0
        self._left_out: set[Hashable] = set()
        self._run = prober.evaluations[used[0]]
        self._idle_runs = _idle_run_count(prober, used)
        self._check = check_loss(prober, *self._messages())

    def add_batch(self, prober: Prober) -> bool:
        """Adds the rows that are new in a later step, and returns whether more are worth seeing.

        Raises:
            QassayError: `unsupported_cost` if the loss itself has changed.
        """
        if self._run_count >= _MAX_GATHERED_RUNS or self._idle_count >= _MAX_IDLE_BATCHES:
            return False
        parts, used = _trace(prober)
        divide = self._dividing(prober, parts, used)
        rows, total = divide(None)
        self._idle_runs = max(self._idle_runs, _idle_run_count(prober, used))
        self._run_count += len(prober.evaluations)
        self._idle_count += 1
        if len(rows) != self._batch_size:
            alike = self._weighted_alike(rows, divide(self._batch_size)[0])
            if not alike or total != self._total:
                self._left_out.update(_key(row.data.factors) for row in rows)
                return True
            rows = alike
        known = {(_key(row.data.factors), row.terms) for row in self._rows}
        new = {(_key(row.data.factors), row.terms): row for row in rows}
        new = {key: row for key, row in new.items() if key not in known}
        seen = {factors for factors, _ in known}
        # Real data has a few equal rows with different labels. More mean that the formula changes.
        self._clash_count += sum(factors in seen for factors, _ in new)
        if total != self._total or self._clash_count > (len(known) > 1) + len(known) // 10:
            raise unreadable(CHANGES)
        if self._batch_count == 1 and new:  # A row that was drawn twice then counts once too.
            self._rows = list({(_key(r.data.factors), r.terms): r for r in self._rows}.values())
        self._rows += new.values()
        self._batch_count += 1
        self._idle_count *= not new
        return True

    def _weighted_alike(self, as_mean: list[_Row], as_sum: list[_Row]) -> list[_Row]:
        """Returns the reading of a batch of another size that weights its rows as known ones are.

        A mean's terms are the same in a batch of any size, and a sum's grow with that size. The
        list is empty if neither reading fits.
        """
        known: defaultdict[Hashable, set[tuple[float, ...]]] = defaultdict(set)
        for row in self._rows:
            known[row.terms.steps].add(row.terms.numbers)

        def fits(terms: Program, other: Program) -> bool:
            numbers, theirs = np.array(terms.numbers), np.array([*known[terms.steps]])
            scaled = numbers != other.numbers
            if not len(theirs):
                return False
            same = np.isclose(abs(theirs[:, scaled]), abs(numbers[scaled]), rtol=1e-6, atol=0)
            return bool(same.all(axis=1).any())

        for rows, others in ((as_mean, as_sum), (as_sum, as_mean)):
            if all(fits(row.terms, other.terms) for row, other in zip(rows, others, strict=True)):
                return rows
        return []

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
        omissions = []
        if lost := len(self._left_out - {_key(row.data.factors) for row in self._rows}):
            omissions.append(f"{lost:,} in minibatches of another size")
            problem.assumptions.append(
                f"The loss leaves out {lost:,} of the script's rows. They are in minibatches of "
                "another size, whose rows were not seen to be weighted as the others are."
            )
        if self._idle_runs:
            idle = f"{'at least ' if self._batch_count > 1 else ''}{self._idle_runs:,}"
            omissions.append(f"{idle} that it ignores, perhaps a whole class")
            problem.assumptions.append(
                f"The loss does not depend on the results of {idle} of the circuits that it runs, "
                "so they are not among its rows. That happens to a class that the model has no "
                "output for."
            )
        if lost or (omissions and shared.columns):
            premise += f" (without {' or '.join(omissions)})"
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

    def _dividing(
        self, prober: Prober, parts: LinearParts, used: list[int]
    ) -> Callable[[int | None], tuple[list[_Row], Program]]:
        """Returns a function from the `batch_size` of `divide_by_rows` to the rows and the total.

        Runs with the same data are one row, unless they measure the same for separate terms.
        """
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
        own = {row: data[index] for index, row in rows.items()}

        def divide(batch_size: int | None) -> tuple[list[_Row], Program]:
            programs, total = divide_by_rows(parts, readouts, rows, batch_size)
            return [_Row(own[row], program) for row, program in enumerate(programs)], total

        return divide


def _idle_run_count(prober: Prober, used: Sequence[int]) -> int:
    """Counts the circuits that are measured, and whose results the loss does not depend on."""
    measuring = (run for run in prober.evaluations if not isinstance(run.readout, StateReadout))
    needed = {prober.evaluations[index].bound for index in used}
    return len({run.bound for run in measuring} - needed)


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
