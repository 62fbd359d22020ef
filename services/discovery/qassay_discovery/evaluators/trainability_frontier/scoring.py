"""Checks and scores a family of circuits for the evaluator `trainability_frontier`."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from qassay_discovery.circuits.reading import has_measurements, read_circuit
from qassay_discovery.circuits.variance import UPDATES_PER_SECOND, VariancePoint, variance_point
from qassay_discovery.evaluators.trainability_frontier import family
from qassay_discovery.evaluators.trainability_frontier.config import FrontierConfig
from qassay_discovery.evaluators.trainability_frontier.decay import Sample
from qassay_discovery.evaluators.trainability_frontier.member import FamilyMember
from qassay_discovery.evaluators.trainability_frontier.report import make_score, settings_used
from qassay_discovery.judging.checks import Check, CheckOutcome, failure
from qassay_discovery.judging.interface import Score, Scoring, Trial
from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.counting.strings import StringCount, count_strings
from qassay_engine.errors import QassayError
from qassay_engine.gradients.pauli_class import outside_pauli_class
from qassay_engine.lowering import LoweredCircuit, lower
from qassay_engine.pauli import Pauli

_MIN_VARIANCE = 1e-6
_TRIAL_ROWS = 500


class FrontierScoring(Scoring):
    """Measures each thing once, when a guardrail or the score first needs it.

    Attributes:
        scored, probes: The circuits, once `convert` has passed.
        max_rows, max_work: The budget of each propagation.
    """

    def __init__(self, trial: Trial[FrontierConfig]) -> None:
        self.trial, self.config = trial, trial.config
        self.scored: list[FamilyMember] = []
        self.probes: list[FamilyMember] = []
        self.max_rows: int = settings_used(trial.config, trial.stage)["max_frontier"]
        self.max_work = int(trial.config.estimation.time_budget_s * UPDATES_PER_SECOND)

    def guardrails(self) -> list[Check]:
        limit = self.config.max_parameters_per_qubit
        return [
            Check("ir_conversion", "Circuit converts for every n", self.convert),
            Check(
                "ppe_class",
                "Independent single-Pauli rotations, Clifford fixed gates",
                self.check_class,
            ),
            Check("qubit_count", "Exactly n qubits for every n", self.check_widths),
            Check("parameter_budget", f"At most {limit} parameters per qubit", self.check_budget),
            Check(
                "nontrivial_variance",
                "Gradient variance is not trivially zero",
                self.check_variance,
            ),
            Check(
                "nontrivial_algebra",
                "Dynamical Lie algebra above 4n^2, connected and consistent at every size",
                self.check_family,
            ),
            Check("exactness", "Variance points are exact", self._check_exactness),
        ]

    def score(self) -> Score:
        return make_score(self.trial, self.samples, self.probes, self.count(), self.cone_width())

    def convert(self) -> CheckOutcome | None:
        sizes, members = self.config.sizes + self.config.dla_probe_qubits, []
        for n, artifact in zip(sizes, self.trial.artifacts, strict=True):
            try:
                members.append(FamilyMember(n, read_circuit(artifact)))
            except QassayError as error:
                return failure(f"At {n} qubits: {error}")
        count = len(self.config.sizes)
        self.scored, self.probes = members[:count], members[count:]
        if any(map(has_measurements, self.trial.artifacts)):
            return CheckOutcome("warn", "Final measurements were dropped: the score ignores them.")
        return None

    def check_class(self) -> CheckOutcome | None:
        return first_fault(_outside_class(self.scored))

    def check_widths(self) -> CheckOutcome | None:
        return first_fault(
            f"Asked for {member.size} qubits, the entry built {member.circuit.qubit_count}. "
            "Use exactly `n_qubits`."
            for member in self.scored + self.probes
            if member.circuit.qubit_count != member.size
        )

    def check_budget(self) -> CheckOutcome | None:
        limit = self.config.max_parameters_per_qubit
        return first_fault(
            f"At {member.size} qubits there are {m} parameters, and the limit is "
            f"{limit * member.size}. Use fewer, or raise `max_parameters_per_qubit`."
            for member in self.scored + self.probes
            if (m := len(member.circuit.parameters)) > limit * member.size
        )

    def check_variance(self) -> CheckOutcome | None:
        for member in self.scored:
            if not member.circuit.parameters:
                problem = "there are no free parameters. Give rotations Parameter objects as angles"
                return failure(f"At {member.size} qubits {problem}.")
        n, variance, low, high, _, _ = self._first_sample.point
        if high < _MIN_VARIANCE or (self._first_sample.exact and low < _MIN_VARIANCE):
            return failure(
                f"At {n} qubits the mean gradient variance is {variance or high:.3g}, under "
                f"{_MIN_VARIANCE:g}. Use rotations that move the observable."
            )
        if not self._first_sample.exact:
            return failure(
                f"At {n} qubits the mean gradient variance is only known to lie between {low:.3g} "
                f"and {high:.3g}. Use a shallower circuit, or raise the budgets in `estimation`."
            )
        return None

    @cached_property
    def samples(self) -> list[Sample]:
        return [self._first_sample, *(self.sample(m, self.max_rows) for m in self.scored[1:])]

    def sample(self, member: FamilyMember, max_rows: int) -> Sample:
        """Propagates the circuit in orders of our own, until one discards no strings.

        The order in which it was written is never tried, or it could decide what is exact.
        """
        observable = self.config.observable_at(member.size)

        def run(circuit: LoweredCircuit, rows: int = max_rows) -> VariancePoint:
            seconds = self.config.estimation.time_budget_s
            return variance_point(circuit, observable, max_rows=rows, seconds=seconds)

        runs = []
        for circuit in sorted(
            member.reordered(observable), key=lambda each: _doubt(run(each, _TRIAL_ROWS))
        ):
            runs.append(run(circuit))
            if not _doubt(runs[-1]):
                break
        return Sample(member.circuit, min(runs, key=_doubt))

    def count(self) -> StringCount:
        largest = self.scored[-1]
        strings = largest.strings(self.config.observable_at(largest.size))
        return count_strings(
            largest.stripped, strings, max_rows=self.max_rows, max_work=self.max_work
        )

    def cone_width(self, index: int = -1) -> int:
        member = self.scored[index]
        return member.cone_width(self.config.observable_at(member.size))

    def check_probe_class(self) -> CheckOutcome | None:
        return first_fault(_outside_class(self.probes))

    @cached_property
    def _first_sample(self) -> Sample:
        return self.sample(self.scored[0], self.max_rows)

    def check_family(self) -> CheckOutcome | None:
        return self.check_probe_class() or first_fault(self._family_faults())

    def _family_faults(self) -> Iterator[str | None]:
        members = self.scored + self.probes
        yield family.disconnection((member.size, member.supports()) for member in self.scored)
        yield family.inconsistency((m.size, len(m.stripped.rotations)) for m in members)
        for member in self.probes + self.scored:
            yield family.small_algebra(member.size, member.algebra.dimension_lower_bound)
        yield self.odd_size()

    def odd_size(self) -> str | None:
        if len(self.samples) > 2:
            patterns = [m.pattern(self.config.observable_at(m.size)) for m in self.scored]
            return family.odd_size(self.samples, patterns, self.cone_width)
        return family.odd_first_size(
            self.samples,
            [member.circuit for member in self.probes],
            lambda circuit: self.sample(FamilyMember(circuit.qubit_count, circuit), self.max_rows),
        )

    def _check_exactness(self) -> CheckOutcome | None:
        if inexact := [str(s.point.qubit_count) for s in self.samples if not s.exact]:
            return CheckOutcome(
                "warn",
                f"The variance at {', '.join(inexact)} qubits is not known within 10%, which costs "
                "fitness and may hide a decay. Raise the budgets in `estimation`.",
            )
        return None


def compile_kernels() -> None:
    gates = tuple(Gate(name, (0,), (Angle(0, 1, i),)) for i, name in enumerate(("ry", "rx")))
    lowered, z = lower(Circuit(1, ("a", "b"), Expressions(2), gates)), Pauli(z=1)
    variance_point(lowered, {z: 1.0}, max_rows=100, seconds=1)
    count_strings(lowered, [z], max_rows=100, max_work=100)


def _doubt(run: VariancePoint) -> float:
    low, high = run.interval or (0.0, 0.0)
    return high - low


def _outside_class(members: list[FamilyMember]) -> Iterator[str]:
    for member in members:
        if obstacle := outside_pauli_class(member.lowered, "uniform"):
            yield (
                f"At {member.size} qubits, {obstacle}. Use Clifford fixed gates, and give each "
                "rotation about one Pauli string its own parameter."
            )


def first_fault(faults: Iterable[str | None]) -> CheckOutcome | None:
    return next((failure(fault) for fault in faults if fault), None)
