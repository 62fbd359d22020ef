"""Converts scaling fits and Lie classifications to messages, for the services that share them."""

from typing import TYPE_CHECKING

from qassay.v1.common_pb2 import Interval
from qassay.v1.lie_pb2 import LieClassification
from qassay.v1.scaling_pb2 import ScalingFit, Verdict
from qassay_wire.scalars import enum_value

if TYPE_CHECKING:
    from qassay_engine.lie import LieSummary
    from qassay_engine.scaling import Conclusion


def fit_to_proto(conclusion: "Conclusion", layer_count: int) -> ScalingFit:
    fit, normalized, summary = conclusion
    message = ScalingFit(
        layer_count=layer_count,
        verdict=enum_value(Verdict, fit.verdict),
        verdict_reason=fit.reason,
        verdict_basis=fit.basis,
        summary=summary,
        normalized_verdict=enum_value(Verdict, normalized.verdict),
    )
    if fit.exponential and fit.power_law:
        for model, slope, line in (
            (message.exponential, "beta", fit.exponential),
            (message.power_law, "alpha", fit.power_law),
            (message.normalized_exponential, "beta", normalized.exponential),
            (message.normalized_power_law, "alpha", normalized.power_law),
        ):
            if line is None:
                continue
            setattr(model, slope, line.decay)
            interval = Interval(low=line.interval[0], high=line.interval[1])
            getattr(model, f"{slope}_ci95").CopyFrom(interval)
            model.log2_intercept, model.r2, model.aic = line.intercept, line.r_squared, line.aic
        lead = fit.power_law.aic - fit.exponential.aic
        message.preferred = "exponential" if lead >= 0 else "power_law"
        message.delta_aic = abs(lead)
    return message


def classification_to_proto(algebra: "LieSummary") -> LieClassification:
    matched = algebra.family in ("su", "so", "sp", "free_fermion")
    if algebra.name is not None:
        note = f"The algebra is {algebra.name}, by its simple ideals and centre."
    elif matched:
        note = "Only the dimension is known to match, and another algebra could have it too."
    elif algebra.status == "complete":
        note = "The dimension is none of the four well-known ones, and the ideals are not known."
    else:
        note = "The closure did not finish, so the algebra has no name."
    return LieClassification(
        label=algebra.label,
        family=algebra.family,
        confidence="exact_dimension_match" if matched else "none",
        note=note,
    )
