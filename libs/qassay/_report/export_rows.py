"""Lists the numbers and notes of a job, a comparison or a search for repairs, for export."""

from collections.abc import Iterator

from qassay._display.quantities import ExportRow, Quantity, quantities_of
from qassay._report.contents import AnalysisContents, ComparisonContents, RepairContents
from qassay._report.provenance import describe_data, describe_loss
from qassay._report.repair_table import advice, titles
from qassay._views.repair import RepairEvidence
from qassay._views.simulation import random_kind
from qassay.analyses.training import Training


def analysis_rows(job: AnalysisContents, label: str | None = None) -> Iterator[ExportRow]:
    """Yields what was analysed, and then each analysis's numbers, finding and warnings."""
    ansatz = (job.source or {}).get("filename", "") if label is None else label
    groups = {"problem": list(_problem(job))}
    for name, record, view in job.with_records():
        notes = [("finding", getattr(view, "finding", ""))]
        notes += [("warning", text) for text in getattr(view, "warnings", ())]
        groups[name] = [*record.quantities(view), *(Quantity(k, note=t) for k, t in notes if t)]
    for name in job.results.keys() - groups.keys():
        groups[name] = [Quantity("warning", note="This release of qassay cannot export it.")]
    groups |= {
        name: [Quantity("failure", note=error.message)] for name, error in job.errors.items()
    }
    for name, quantities in groups.items():
        seed = getattr(job.results.get(name), "seed", job.provenance.settings.get("seed"))
        width = None if name == "scaling" else job.provenance.n_qubits
        for found in quantities:
            yield ExportRow(ansatz, name, found._replace(qubits=found.qubits or width), seed)


def comparison_rows(comparison: ComparisonContents) -> Iterator[ExportRow]:
    yield ExportRow("", "comparison", Quantity("finding", note=comparison.finding))
    for label in comparison.labels:
        if label in comparison.errors:
            yield ExportRow(
                label, "problem", Quantity("failure", note=comparison.errors[label].message)
            )
            continue
        job = comparison.analyses[label]
        yield from analysis_rows(job, label)
        if (standing := comparison.standings.get(label)) and (run := job.find(Training)):
            kind, fields = random_kind(run.simulation), ("error", "relative_error", "reached")
            for found in quantities_of(standing, kind, *fields, qubits=job.provenance.n_qubits):
                yield ExportRow(label, "comparison", found, run.seed)


def repair_rows(found: RepairContents) -> Iterator[ExportRow]:
    first, *others = titles(found)
    yield ExportRow("", "repair", Quantity("finding", note=found.finding))
    yield from (row for row in analysis_rows(found.job, first) if not row.found.is_number)
    yield from (ExportRow(first, "repair", q, found.before.seed) for q in _evidence(found.before))
    for title, repair in zip(others, found.repairs, strict=True):
        own = [
            *_evidence(repair.after),
            *quantities_of(repair, "sampled", "shot_ratio"),
            Quantity("outcome", note=f"{repair.outcome.replace('_', ' ')}. {advice(repair)}"),
        ]
        yield from (ExportRow(title, "repair", quantity, repair.after.seed) for quantity in own)
    if found.cut_short:
        note = "The search was stopped before it had tried everything."
        yield ExportRow("", "repair", Quantity("warning", note=note))


def _evidence(evidence: RepairEvidence) -> Iterator[Quantity]:
    yield from quantities_of(evidence, "exact", "weights", "gates")
    yield from quantities_of(evidence, "sampled", "shots", "median_energy")


def _problem(job: AnalysisContents) -> Iterator[Quantity]:
    provenance = job.provenance
    yield Quantity("qubits", provenance.n_qubits, "exact")
    if costs := provenance.costs:
        fields = "weights", "gates", "two_qubit_gates", "depth", "two_qubit_depth"
        yield from quantities_of(costs, "exact", *fields)
    if provenance.loss:
        yield Quantity("loss", note=describe_loss(provenance.loss))
    elif job.uses_cost:
        yield Quantity("observable", note=provenance.observable)
    if provenance.data:
        yield Quantity("data", note=describe_data(provenance.data))
    if provenance.noise and provenance.noise.clause not in ("", *provenance.premises):
        yield Quantity("noise", note=provenance.noise.clause)
    yield from (Quantity("premise", note=text) for text in provenance.premises)
    warnings = [*(costs.notes if costs else ()), *provenance.warnings]
    yield from (Quantity("warning", note=text) for text in warnings)
