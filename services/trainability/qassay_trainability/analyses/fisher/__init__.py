"""The Fisher analysis: in how many directions the weights move the state."""

from typing import TYPE_CHECKING, Any

from qassay.v1 import fisher_pb2 as pb
from qassay.v1.common_pb2 import Row
from qassay_trainability.analyses.fisher.wording import describe_layers, rank_finding
from qassay_trainability.analysis_record import AnalysisInput, NumberSetting, ServedAnalysis
from qassay_wire.sizes import MAX_STUDY_DEPTH

if TYPE_CHECKING:
    from qassay_engine.fisher.analysis import FisherOutcome

_MAX_SENT_WEIGHTS = 64
_MAX_PARTNERS = 4


def _warm_up(tiny: AnalysisInput) -> None:
    from qassay_engine.fisher.analysis import analyze_fisher

    analyze_fisher(tiny.lowered, 1, tiny.init, 0, tiny.resources)


def _run(given: AnalysisInput) -> pb.FisherResult:
    from qassay_engine.fisher.analysis import analyze_fisher

    circuit, settings = given.lowered.circuit, given.settings
    point_count = settings.fisher.point_count
    found = analyze_fisher(
        given.lowered, point_count, given.init, settings.seed, given.resources, given.data
    )
    names = circuit.parameters[: circuit.weight_count]
    result = pb.FisherResult(
        rank=max(found.ranks),
        weight_count=len(names),
        ranks=found.ranks,
        spectrum=found.spectrum,
        point=dict(zip(names, found.point.tolist(), strict=True)),
        point_order=names,
        redundant=(
            pb.RedundantWeight(
                parameter=names[weight],
                partners=[names[k] for k in partners[:_MAX_PARTNERS]],
                partner_count=len(partners),
                gate=gate.label if gate else None,
                line=gate.line if gate else None,
            )
            for weight, partners, gate in found.redundant
        ),
        max_rank=found.max_rank,
        depths=(pb.RankAtDepth(**layer._asdict()) for layer in found.layers),
        row_count=found.row_count,
        parameter_range=given.init.describe(),
        seed=settings.seed,
        warnings=found.warnings,
        method=_method(found, given),
    )
    if len(names) <= _MAX_SENT_WEIGHTS:
        result.matrix.extend(Row(values=row) for row in found.root.T @ found.root)
    result.finding = rank_finding(result)
    describe_layers(result)
    return result


def _method(found: "FisherOutcome", given: AnalysisInput) -> str:
    count = len(found.ranks)
    draws = "one draw" if count == 1 else f"the highest in rank of {count} draws"
    text = f"Exact, at {draws} of the weights, each {given.init.describe()}."
    if given.data and found.row_count == given.data.row_count:
        text += f" It is the mean over all {found.row_count} rows."
    elif given.data:
        text += f" It is the mean over {found.row_count} of the {given.data.row_count:,} rows."
    elif found.row_count:
        text += f" It is the mean over {found.row_count} draws of the data inputs."
    return text


async def _study(context: Any, reading: Any) -> Any:
    # Workers load this record, and must not import gRPC as the study does.
    from qassay_trainability.analyses.fisher.depths import study_depths

    return await study_depths(context, reading)


ANALYSIS = ServedAnalysis(
    name="fisher",
    numbers={
        "point_count": NumberSetting(5, 1, 64),
        "max_layer_count": NumberSetting(MAX_STUDY_DEPTH, 0, MAX_STUDY_DEPTH),
    },
    run=_run,
    study=_study,
    preloads=("qassay_engine.fisher.analysis",),
    warm_up=_warm_up,
    premise_fields=("finding",),
    uses_data=True,
    needs_cost=False,
    runs_without_noise=True,
)
