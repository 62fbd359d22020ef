"""One repair on the client, with its evidence."""

from statistics import median
from typing import Any

from qassay._views.base import Interval, View


class RepairEvidence(View):
    """The gradients and the training of one version of an ansatz.

    Attributes:
        finding: The gradients analysis's own.
        shots, shots_ci95: The shots for each derivative. The first is None if only bounds are
            known, and both are if no weight moves the cost.
        start_cost: The mean cost at the start.
        seed: That of the draws and the training.
        weights, gates: How many there are.
        energies: The original cost at the end of each restart. Empty if training was not run.
        median_energy_ci95: It needs 6 restarts.
        steps: Those of each restart.
        curve, curve_steps: The median of the least cost so far, unless another cost was trained.
    """

    finding: str
    shots: float | None
    shots_ci95: tuple[float, float | None] | None
    start_cost: float
    seed: int
    weights: int
    gates: int
    energies: list[float]
    median_energy_ci95: Interval | None
    steps: int
    curve: list[float]
    curve_steps: list[int]

    @property
    def median_energy(self) -> float | None:
        return median(self.energies) if self.energies else None


class RepairChange(View):
    """What a repair replaces. What is None or empty stays as it was.

    Attributes:
        deviation: That of normal draws of the weights.
        start: The point that the draws are added to, by name.
        observable: The cost to train on.
        params: Values for the script's options, constants or `params`.
        openqasm: A circuit in place of the ansatz, to be analysed with the original observable.
    """

    deviation: float | None
    start: dict[str, float]
    observable: str | None
    params: dict[str, int]
    openqasm: str | None


class Repair(View):
    """One change, and how it did on seeds that took no part in choosing it.

    Attributes:
        kind: Such as `narrow_start`, `local_cost` or `fewer_layers`.
        description: What to do, as a sentence.
        verified: Whether it needed fewer shots, and trained as well on the original cost.
        outcome: `verified`, `gradients_only`, `trains_worse`, `does_not_train` or `no_fewer_shots`.
        change, after: What differs, and what was measured.
        shot_ratio: The shots before, over those after.
        easy_method: A classical method that is quick at the repaired start, if one was found.
        arguments: From the command, those of the `qassay analyze` that reproduces it.
    """

    kind: str
    description: str
    verified: bool
    outcome: str
    change: RepairChange
    after: RepairEvidence
    shot_ratio: float | None
    easy_method: str | None
    arguments: list[str] | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The change's `init`, `around` and `params`, as `analyze` takes them."""
        change = self.change
        init = change.deviation and f"normal:{change.deviation:g}"
        given = {"init": init, "around": change.start, "params": change.params}
        return {name: value for name, value in given.items() if value}
