"""The rules' fixed facts. The command line reads them too, so this imports nothing heavy."""

from typing import Literal, NamedTuple


class Citation(NamedTuple):
    label: str
    url: str


class Rule(NamedTuple):
    severity: Literal["warning", "info"]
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
