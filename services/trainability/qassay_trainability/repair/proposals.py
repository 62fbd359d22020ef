"""The kinds of repair. Each gives some changes to choose from, or none if it does not apply."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import NamedTuple

from qassay.v1.gradients_pb2 import GradientsResult
from qassay.v1.repair_pb2 import Repair, RepairChange
from qassay.v1.training_pb2 import TrainingResult
from qassay_engine.errors import QassayError
from qassay_engine.formulas import shallower_depths
from qassay_trainability.first_reading import FirstReading
from qassay_trainability.repair.trials import UNCHANGED, Schedule, Trials
from qassay_trainability.size_search import SERVER_CODES
from qassay_wire.protocol import from_json

_DEVIATIONS = (0.03, 0.1, 0.3, 0.01, 1, 0.003)
_DEVIATIONS_ABOUT_A_POINT = (0.1, 0.03, 0.3)
# A stage only has to leave the plateau, so it is short.
_STAGE = Schedule(step_count=60, restart_count=4)
_GROWN_SHARES = (1 / 8, 1 / 4, 1 / 2)
_SMALLER_WIDTH = 8
# A changed circuit comes with its cost as one argument of a command, which Linux keeps to 128 KiB.
_MAX_OBSERVABLE_LENGTH = 100_000
_MAX_FISHER_WEIGHTS = 500


class Proposer:
    """Makes the changes for one ansatz, given its gradients. `seed` is for choosing alone.

    Args:
        offered: Starts of the caller's own.
    """

    def __init__(
        self, trials: Trials, before: GradientsResult, seed: int, offered: Iterable[RepairChange]
    ) -> None:
        self._trials, self._before, self._seed, self._offered = trials, before, seed, offered
        self._reading = trials.original.reading
        self._width = self._reading.provenance.qubit_count
        self._circuits: list[Repair] | None = None
        self._local: list[str | bool] | None = None
        self._own_gates: object = None

    @property
    def is_global(self) -> bool:
        """Whether the cost's terms act on many of the qubits. A projector's act on about half."""
        return self._before.shots.term_weight >= max(3, self._width / 3)

    @property
    def dead_weights(self) -> list[str]:
        rows, floor = self._before.per_parameter, self._before.rounding_floor
        return [row.name for row in rows if row.liveness.dead or row.variance_ci95.high <= floor]

    async def offered_start(self) -> list[Repair]:
        return [
            Repair(description=f"Start as in offer {place}.", change=change)
            for place, change in enumerate(self._offered, 1)
        ]

    async def narrow_start(self) -> list[Repair]:
        about = "the given point" if self._has_point else "0"
        return [
            Repair(
                description=f"Draw each weight about {about}, with a deviation of {deviation:g}.",
                change=RepairChange(deviation=deviation),
            )
            for deviation in _DEVIATIONS
        ]

    async def local_cost(self) -> list[Repair]:
        text, has_same_minimum = await self._local_cost()
        words = "Train on a cost of single-qubit terms that has the same minimum."
        return [Repair(description=words, change=RepairChange(observable=text))] * has_same_minimum

    async def local_first(self) -> list[Repair]:
        text, _ = await self._local_cost()
        if not text:
            return []
        run = await self._trials.training(RepairChange(observable=text), self._seed, _STAGE)
        return _about(
            _best_point(run), f"Start where {_STAGE.step_count} steps on a local cost end"
        )

    async def fewer_layers(self) -> list[Repair]:
        if resizer := self._reading.resizer:
            width_name = self._trials.original.task.settings.scaling.qubit_param
            rule = await resizer.depth_rule(width_name, is_needed=True)
            if rule.is_read and not self._has_point and (depth := rule.given or rule.own):
                proposals = [
                    Repair(
                        description=f"Set {rule.name:.40} to {fewer} in place of {depth}.",
                        change=RepairChange(params={rule.name: fewer}),
                    )
                    for fewer in shallower_depths(depth)
                ]
                kept = [one for one in proposals if await self._is_lighter(one.change)]
                if kept:
                    return kept
        return await self._changed_circuits("fewer_layers")

    async def identity_block(self) -> list[Repair]:
        found = await self._changed_circuits("identity_block")
        return [_spread(one, deviation) for one in found for deviation in (0.03, 0.1, 0.01)]

    async def rescaling(self) -> list[Repair]:
        found = await self._changed_circuits("rescaling")
        return [*found, *(_spread(one, deviation) for one in found for deviation in (1, 0.3, 0.1))]

    async def removal(self) -> list[Repair]:
        return await self._changed_circuits("removal")

    async def smaller_instance(self) -> list[Repair]:
        """Its angles carry over only if the weights are the same at every width."""
        if not self._reading.resizer or self._width <= _SMALLER_WIDTH:
            return []
        try:
            rule = await self._reading.resizer.width_rule()
        except QassayError as error:
            if error.code not in ("fixed_width", "ambiguous_width"):
                raise
            return []
        smaller = RepairChange(params={rule.name: rule.value_for(_SMALLER_WIDTH)})
        narrow = (await self._trials.version(smaller)).reading
        if (
            narrow.problem.built.circuit.parameters
            != self._reading.problem.built.circuit.parameters
        ):
            return []
        run = await self._trials.training(smaller, self._seed, Schedule(150, 16))
        words = f"Start from the angles that are best on {narrow.provenance.qubit_count} qubits"
        return _about(_best_point(run), words)

    async def layer_by_layer(self) -> list[Repair]:
        """The last layers come first, since earlier ones at 0 leave the cost as local as it is."""
        names = await self._trials.step("order_of_use", UNCHANGED, self._seed)
        if self._before.shots.live_depth < 8 or len(names) < len(self._before.per_parameter):
            return []
        point: dict[str, float] = {}
        for share in _GROWN_SHARES:
            first = int(len(names) * (1 - share))
            start = {name: point.get(name, 0.0) for name in names[first:]}
            stage = _change(start, 0.03 if point else 0.3)
            point = _best_point(
                await self._trials.training(stage, self._seed, _STAGE, names[:first])
            )
        start = {row.name: point.get(row.name, 0.0) for row in self._before.per_parameter}
        return _about(
            start, "Start where training the last eighth, quarter and half of the gates ends"
        )

    async def pretrained(self) -> list[Repair]:
        run = await self._trials.training(UNCHANGED, self._seed, _STAGE)
        words = f"Start where {_STAGE.step_count} simulated steps with exact gradients end"
        return _about(_best_point(run), words)

    @property
    def _has_point(self) -> bool:
        return bool(self._trials.original.task.settings.initialization.around)

    async def _is_lighter(self, change: RepairChange) -> bool:
        """Returns whether the changed script poses the same problem with fewer gates.

        A script's depth may also set its labels, its target state or its random numbers.
        """
        own = self._reading
        try:
            changed = (await self._trials.version(change)).reading
        except QassayError as error:
            if error.code in SERVER_CODES:
                raise
            return False
        is_lighter = changed.provenance.costs.gate_count < own.provenance.costs.gate_count
        if not is_lighter or _posed(changed) != _posed(own):
            return False
        if self._own_gates is None:
            self._own_gates = await self._trials.step("problem_gates", UNCHANGED, 0)
        return bool(await self._trials.step("problem_gates", change, 0) == self._own_gates)

    async def _local_cost(self) -> tuple[str, bool]:
        if self._local is None:
            applies = self.is_global and not self._reading.provenance.HasField("loss")
            self._local = (
                applies and await self._trials.step("local_cost", UNCHANGED, self._seed)
            ) or []
        return (str(self._local[0]), bool(self._local[1])) if self._local else ("", False)

    async def _changed_circuits(self, kind: str) -> list[Repair]:
        if self._circuits is None:
            self._circuits = []
            if self.can_change_circuit:
                removed = {*self.dead_weights, *await self._redundant_weights()}
                found = await self._trials.step(
                    "changed_circuits", UNCHANGED, self._seed, [*removed]
                )
                self._circuits = [from_json(one, Repair) for one in found]
        return [one for one in self._circuits if one.kind == kind]

    @property
    def can_change_circuit(self) -> bool:
        """Whether OpenQASM and the request's own options would carry the whole problem."""
        provenance, task = self._reading.provenance, self._trials.original.task
        noise = task.settings.noise
        replaces_noise = noise.HasField("model") and not task.circuit.HasField("noise_model")
        return not (
            provenance.HasField("loss")
            or any(one.HasField("range") for one in provenance.inputs)
            or (provenance.noise.clause and not replaces_noise)
            or "own noise" in provenance.noise.clause
            or len(task.observable) > _MAX_OBSERVABLE_LENGTH
        )

    async def _redundant_weights(self) -> list[str]:
        if len(self._before.per_parameter) > _MAX_FISHER_WEIGHTS or self._width > 16:
            return []
        return await self._trials.redundant_weights(self._seed)


class Kind(NamedTuple):
    """One kind of repair.

    Attributes:
        title: Its name in a sentence.
        is_staged: Whether proposing it takes training.
        is_offered: Whether the changes are the caller's own. Each is then checked and reported,
            and not only the best.
        is_always_shown: Whether it is worth knowing of even if it saves no shots.
    """

    title: str
    propose: Callable[[Proposer], Awaitable[list[Repair]]]
    is_staged: bool = False
    is_offered: bool = False
    is_always_shown: bool = False


KINDS = {
    "offered_start": Kind(
        "an offered start", Proposer.offered_start, is_offered=True, is_always_shown=True
    ),
    "local_cost": Kind("a local cost", Proposer.local_cost),
    "narrow_start": Kind("a narrower start", Proposer.narrow_start),
    "fewer_layers": Kind("fewer layers", Proposer.fewer_layers),
    "rescaling": Kind("rescaled weights", Proposer.rescaling),
    "identity_block": Kind("an identity block", Proposer.identity_block),
    # To remove weights saves gates and circuits, even where each derivative costs the same.
    "removal": Kind("fewer weights", Proposer.removal, is_always_shown=True),
    "smaller_instance": Kind("a smaller instance's angles", Proposer.smaller_instance, True),
    "local_first": Kind("a local cost at first", Proposer.local_first, True),
    "layer_by_layer": Kind("growing the layers", Proposer.layer_by_layer, True),
    "pretrained": Kind("a start trained here", Proposer.pretrained, True),
}
"""In the order in which they are tried."""


def _posed(reading: FirstReading) -> tuple[object, ...]:
    """Returns all of a problem but its circuit."""
    problem, read = reading.problem, reading.provenance
    return read.observable, read.qubit_count, read.inputs, problem.loss, problem.data


def _best_point(run: TrainingResult) -> dict[str, float]:
    return {name: run.best_point[name] for name in run.best_point_order}


def _change(start: Mapping[str, float], deviation: float) -> RepairChange:
    return RepairChange(start=start, start_order=start, deviation=deviation)


def _about(start: Mapping[str, float], words: str) -> list[Repair]:
    return [
        Repair(description=f"{words}, with a deviation of {one:g}.", change=_change(start, one))
        for one in _DEVIATIONS_ABOUT_A_POINT
    ]


def _spread(proposal: Repair, deviation: float) -> Repair:
    spread = Repair()
    spread.CopyFrom(proposal)
    spread.change.deviation = deviation
    spread.description += f" Draw the weights with a deviation of {deviation:g}."
    return spread
