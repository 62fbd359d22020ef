"""Turns the sizes of one series into its verdict, with the protocol's two fitted models."""

from collections.abc import Sequence

from qassay.v1 import scaling_pb2 as pb
from qassay.v1.common_pb2 import NUMBER_KIND_APPROXIMATE
from qassay_engine.plateau import Judgement, inconclusive, judge, telling_widths
from qassay_trainability.analyses.scaling.measuring import StudiedSize
from qassay_wire.findings import fit_to_proto


def comparable_sizes(sizes: Sequence[StudiedSize]) -> list[StudiedSize]:
    """Leaves out the sizes whose signal may count as noise a penalty that others were rid of."""
    if all(size.point.shots.penalties != "removed" for size in sizes):
        return list(sizes)
    return [size for size in sizes if size.point.shots.penalties != "unchecked"]


def judge_sizes(sizes: Sequence[StudiedSize]) -> Judgement:
    """Returns what the sizes that worked say."""
    worked = [size for size in comparable_sizes(sizes) if not size.point.HasField("error")]
    # An approximation gets shots only if its error is estimated to be small.
    worked = [s for s in worked if s.measurement or s.point.number_kind != NUMBER_KIND_APPROXIMATE]
    measured = [size.measurement for size in worked if size.measurement]
    # A narrow circuit may be too small to move its cost. A wide one that cannot is another matter.
    if worked and not worked[-1].measurement:
        fault = f"Every gradient is zero at {worked[-1].point.qubit_count} qubits."
        return inconclusive(f"{fault} Check the observable.", is_final=len(worked) > 3)
    return judge(measured)


def series_fit(sizes: Sequence[StudiedSize], seed: int, *, chose_widths: bool) -> pb.ScalingFit:
    """Returns the fit of a series in which some size worked."""
    # Nothing else in the server needs NumPy.
    from qassay_engine.scaling import Conclusion, Fit, Point, fit_scaling, normalized_fit

    worked = [size.point for size in sizes if not size.point.HasField("error")]
    points = [
        Point(p.qubit_count, p.variance, *interval, p.observable_scale, p.rounding_floor)
        for p in worked
        if p.HasField("shots")
        and (interval := (p.variance_ci95.low, p.variance_ci95.high))[1] <= 2 * interval[0]
    ]
    verdict, summary, reason, is_final = judge_sizes(sizes)
    widths = []
    measured = [size.measurement for size in comparable_sizes(sizes) if size.measurement]
    if verdict == "inconclusive" and measured and not is_final:
        widths = telling_widths(measured)
        summary += f" Widths {', '.join(map(str, widths))} should tell"
        if chose_widths:
            summary += ", in more time: give them as scaling.qubits."
        else:
            summary += ". Or leave scaling.qubits out, and they are chosen for you."
    if any(point.number_kind == NUMBER_KIND_APPROXIMATE for point in worked):
        summary += " Some of the variances are approximate."
    models = fit_scaling(points, seed)
    basis = models.basis if models.verdict == verdict else None
    fit = Fit(verdict, reason, basis, models.exponential, models.power_law)
    normalized = normalized_fit(points, models, seed)._replace(verdict=verdict)
    message = fit_to_proto(Conclusion(fit, normalized, summary), worked[-1].layer_count)
    message.telling_widths.extend(widths)
    return message
