"""One job's results as plain text, for terminals and notebooks."""

from collections.abc import Iterable

from qassay._report.contents import AnalysisContents
from qassay._report.provenance import provenance_lines
from qassay.analyses import records
from qassay_wire.text import prose


def analysis_text(job: AnalysisContents) -> str:
    """Returns each analysis's part, then the failures, and then the provenance."""
    code = job.code
    shown = [(records()[name], view) for name, view in job.results.items() if name in records()]
    parts: list[Iterable[str]] = [record.text(view, code) for record, view in shown]
    states_premises = any(record.starts_with_finding(view) for record, view in shown[:1])
    if job.provenance.premises and not states_premises:
        parts.insert(0, prose(f"This was analysed {' and '.join(job.provenance.premises)}."))
    parts += [prose(f"The {name} analysis failed. {error}") for name, error in job.errors.items()]
    parts.append(provenance_lines(job.provenance, code, job.source))
    return "\n\n".join("\n".join(part) for part in parts)
