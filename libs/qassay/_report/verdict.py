"""The verdict at the top of a page. It repeats the analyses' conclusions and adds none."""

import re
from typing import NamedTuple

from qassay._report.contents import AnalysisContents, ComparisonContents, RepairContents
from qassay.analyses import records
from qassay.analyses.record import Remark, Tone, gravest
from qassay_wire.premises import with_premises

# A headline has its first sentence, and any more that fit in about two lines.
_HEADLINE_LENGTH = 140


class PageVerdict(NamedTuple):
    """A headline, the findings below it with their labels, and any prose between the two."""

    headline: Remark
    findings: list[tuple[str, Remark]]
    detail: str = ""


def analysis_verdict(job: AnalysisContents) -> PageVerdict:
    """Returns a headline, and the findings of each analysis that has some or that failed."""
    leads: list[Remark] = []
    findings = []
    # Those that have a part in the headline come first. The premises join its first sentence, so
    # that must be about the cost if any is.
    ordered = sorted(
        job.with_records(), key=lambda one: (not one[1].headline, not one[1].uses_cost)
    )
    for name, record, view in ordered:
        if record.headline:
            leads.append(record.headline(view, job.provenance.n_qubits))
        findings += [(topic(name), remark) for remark in record.findings(view)]
    for name, error in job.errors.items():
        findings.append((topic(name), Remark(f"This analysis failed. {error.message}", "bad")))
    if not job.results:
        leads = [Remark("No analysis finished, so nothing can be concluded.", "bad")]
    elif job.errors:
        total = len(job.errors) + len(job.results)
        leads.append(Remark(f"{len(job.errors)} of {total} analyses failed.", "caution"))
    elif not leads:
        leads = [Remark("These analyses alone do not say whether the ansatz will train.")]
    text = with_premises(" ".join(lead.text for lead in leads), job.provenance.premises)
    headline, *rest = re.split(r"(?<=\.) (?=[A-Z\d])", text)
    while rest and len(headline) + len(rest[0]) < _HEADLINE_LENGTH:
        headline += f" {rest.pop(0)}"
    return PageVerdict(Remark(headline, gravest(leads).tone), findings, " ".join(rest))


def comparison_verdict(comparison: ComparisonContents, labels: list[str]) -> PageVerdict:
    """Returns the outcome, with the headline or the failure of each ansatz in `labels`."""
    findings = [
        (label, Remark(f"It failed. {comparison.errors[label].message}", "bad"))
        if label in comparison.errors
        else (label, _whole_headline(analysis_verdict(comparison.analyses[label])))
        for label in labels
    ]
    # A label may hold a full stop, so only the winner's sentence is sure to be cut off whole.
    winner = comparison.winner
    outcome = f"{winner} trains best" if winner else "There is no clear winner"
    lead = f"{outcome}{comparison.premise_clause}."
    detail = comparison.finding.removeprefix(lead).strip()
    return PageVerdict(Remark(lead, "good" if winner else "neutral"), findings, detail)


def _whole_headline(verdict: PageVerdict) -> Remark:
    return Remark(f"{verdict.headline.text} {verdict.detail}".strip(), verdict.headline.tone)


def repair_verdict(found: RepairContents) -> PageVerdict:
    """Returns the finding's first clause as the headline, and the causes below it."""
    tones: dict[str, Tone] = {"healthy": "good", "repaired": "good", "gradients_only": "caution"}
    lead, _, detail = found.finding.partition(": ")
    causes = [("Likely cause", Remark(f"{c[0].upper()}{c[1:]}.", "neutral")) for c in found.causes]
    headline = Remark(f"{lead}.", tones.get(found.verdict, "bad"))
    return PageVerdict(headline, causes, detail[:1].upper() + detail[1:])


def topic(name: str) -> str:
    """Returns the label that an analysis has on a page."""
    record = records().get(name)
    return (record and record.topic) or name.replace("_", " ").capitalize()
