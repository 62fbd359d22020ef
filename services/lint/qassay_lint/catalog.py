"""The rules' fixed facts. The command line reads them too, so this imports nothing heavy."""

from typing import Literal, NamedTuple


class Citation(NamedTuple):
    label: str
    url: str


class Rule(NamedTuple):
    severity: Literal["error", "warning", "info"]
    title: str
    citation: Citation | None = None


RULES = {
    "TRN001": Rule(
        "warning",
        "Global cost function",
        Citation(
            "Cerezo et al., Nat. Commun. 12, 1791 (2021)",
            "https://doi.org/10.1038/s41467-021-21728-w",
        ),
    ),
    "TRN002": Rule(
        "warning",
        "Exponentially large dynamical Lie algebra",
        Citation(
            "Ragone et al., Nat. Commun. 15, 7172 (2024)",
            "https://doi.org/10.1038/s41467-024-49909-3",
        ),
    ),
    "TRN003": Rule(
        "info",
        "Polynomial dynamical Lie algebra",
        Citation("Goh et al., arXiv:2308.01432 (2023)", "https://arxiv.org/abs/2308.01432"),
    ),
    "TRN004": Rule("info", "Dead parameter"),
    "TRN005": Rule("info", "Redundant consecutive rotations"),
    "TRN006": Rule(
        "info",
        "Overparameterized circuit",
        Citation(
            "Larocca et al., Nat. Comput. Sci. 3, 542 (2023)",
            "https://doi.org/10.1038/s43588-023-00467-6",
        ),
    ),
    "TRN007": Rule("info", "No free parameters"),
}

# `qsolve.lint` applies these.
_WORKFLOW_TITLES = {
    "E001": "No manifest",
    "E002": "Manifest or schema does not load",
    "E010": "Symbolic link",
    "E011": "Workflow too large",
    "E012": "File that holds secrets",
    "E013": "Secret in a file",
    "E020": "Invalid schema",
    "E021": "Forbidden schema keyword",
    "E022": "Schema too large",
    "E023": "Invalid example",
    "E024": "No example",
    "E025": "Unbounded shots",
    "E030": "Entrypoint not found",
    "E031": "Python file does not parse",
    "E040": "Unavailable import",
    "W041": "Risky import or call",
    "W042": "Import only in the lock file",
    "W043": "Dynamic import",
    "E050": "No benchmark cases",
    "E051": "Blank license",
    "W051": "No licence file",
    "E052": "Malformed case file or hardware case",
    "W052": "Setting without effect",
    "E053": "Too many hardware cases",
    "E054": "Hardware cases without a device",
    "E055": "Malformed case",
    "E056": "Unusable input file",
    "E057": "Repeated case name",
    "E058": "Hardware target in an ordinary case",
    "E059": "Invalid case input",
    "W060": "No README",
}
ALL_RULES = RULES | {
    code: Rule("error" if code.startswith("E") else "warning", title)
    for code, title in _WORKFLOW_TITLES.items()
}
