"""Typed views of the analyses whose results have no parts."""

from typing import Literal

from qassay._results.views import Interval, View


class Lie(View):
    """The circuit's dynamical Lie algebra.

    Attributes:
        status, reason: Whether the dimension is known, and the limit or the fault if it is not.
        name: Such as `so(10) + so(10)`, if known.
        dimension: None unless it is known and below 2^53.
        dimension_decimal: The same number as text, however large.
        dimension_lower_bound: The independent elements found.
        upper_bound, upper_bound_reason: Whether all this describes an algebra that contains the
            circuit's own and may be larger, and why.
        predicted_variance, prediction_note: The cost's variance for a deep circuit, and what that
            means or why there is none.
        log2_predicted_variance: Its logarithm, which is there even if the variance underflows.
    """

    status: Literal["complete", "truncated", "unsupported"]
    reason: str | None
    name: str | None
    dimension: int | None
    dimension_decimal: str | None
    dimension_lower_bound: int
    upper_bound: bool
    upper_bound_reason: str | None
    predicted_variance: float | None
    log2_predicted_variance: float | None = None
    prediction_note: str


class Expressibility(View):
    """How evenly the ansatz covers the state space.

    Attributes:
        kl, kl_ci95: The divergence of its fidelities from Haar's, in nats, and a 95% interval.
        pairs, bins: The pairs of states sampled, and the histogram's bins.
        warnings: Reasons to treat the numbers with care.
    """

    kl: float
    kl_ci95: Interval
    pairs: int
    bins: int
    warnings: list[str]


class Entanglement(View):
    """The Meyer-Wallach measure of the ansatz's states, from 0 to 1.

    Attributes:
        mean, std, ci95: Its mean, its standard deviation, and the mean's 95% interval.
        haar_mean: The mean over Haar-random states.
        samples: The states sampled.
        warnings: Reasons to treat the numbers with care.
    """

    mean: float
    std: float
    ci95: Interval
    haar_mean: float
    samples: int
    warnings: list[str]


class Landscape(View):
    """The cost on a random plane.

    Attributes:
        values: `values[y][x]` is the cost at center + axis[x] directions[0] + axis[y]
            directions[1].
        axis: The steps along each direction, in radians.
        center, directions: A point and two orthonormal vectors, with an entry for each parameter.
        center_value, min, max: The cost at the centre, and the least and greatest on the grid.
    """

    axis: list[float]
    values: list[list[float]]
    center: list[float]
    directions: list[list[float]]
    center_value: float
    min: float
    max: float


class Training(View):
    """How low short runs of Adam get.

    Attributes:
        finding: What the numbers say, in words.
        energies: The least energy of each restart.
        best_energy, best_point: The least of those, and its weights by name, in the
            circuit's order.
        median_energy, median_energy_ci95: Their median. Its interval needs 6 restarts.
        ground_energy, ground_energy_reason: The observable's lowest eigenvalue, or why it is
            unknown.
        energy_scale: The mean eigenvalue less the ground energy, or else less the best energy.
        relative_error: (best_energy − ground_energy) / energy_scale.
        reached: The restarts whose relative error is within `tolerance`.
        still_improving: Whether the best restart was still gaining when it stopped.
        curves, curve_steps: Each restart's least energy so far, after each of those step counts.
        steps, restarts, learning_rate, tolerance, seed: The settings.
        parameter_range: The distribution of each weight at the start, in words.
        warnings: Reasons to treat the numbers with care.
    """

    finding: str
    best_energy: float
    median_energy: float
    median_energy_ci95: Interval | None
    energies: list[float]
    ground_energy: float | None
    ground_energy_reason: str | None
    energy_scale: float
    relative_error: float | None
    reached: int | None
    tolerance: float
    still_improving: bool
    curves: list[list[float]]
    curve_steps: list[int]
    best_point: dict[str, float]
    steps: int
    restarts: int
    learning_rate: float
    parameter_range: str
    seed: int
    warnings: list[str]
