"""qassay tests a quantum program before anyone spends machine time on it.

The public names are those in `__all__`, `qassay.openevolve` and the gRPC stubs in `qassay.v1`. They
load on first use, because servers fork from processes that import this package and must stay free
of gRPC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qassay._calls.arguments import AnalyzeOptions
    from qassay._results.analysis import Analysis
    from qassay._results.comparison import Comparison
    from qassay._results.conjecture import ConjectureReport
    from qassay._results.evaluation import Audit, Evaluation, EvaluatorDescription, Mutation
    from qassay._results.lint import LintReport
    from qassay._results.verification import Verification
    from qassay._search.result import SearchProgress, SearchResult
    from qassay._views.provenance import Provenance
    from qassay.analyses.entanglement import Entanglement
    from qassay.analyses.expressibility import Expressibility
    from qassay.analyses.gradients import Gradients
    from qassay.analyses.landscape import Landscape
    from qassay.analyses.lie import Lie
    from qassay.analyses.scaling import Scaling
    from qassay.analyses.training import Training
    from qassay.client import Client, analyze
    from qassay_engine.errors import QassayError
    from qsolve import Estimate, RunOutput
    from qsolve.benchmark import BenchmarkReport
    from qsolve.lint import Finding

__all__ = [
    "Analysis",
    "AnalyzeOptions",
    "Audit",
    "BenchmarkReport",
    "Client",
    "Comparison",
    "ConjectureReport",
    "Entanglement",
    "Estimate",
    "Evaluation",
    "EvaluatorDescription",
    "Expressibility",
    "Finding",
    "Gradients",
    "Landscape",
    "Lie",
    "LintReport",
    "Mutation",
    "Provenance",
    "QassayError",
    "RunOutput",
    "Scaling",
    "SearchProgress",
    "SearchResult",
    "Training",
    "Verification",
    "analyze",
]

# An analysis's view needs no entry, since it is in the module of its own name.
_NAMES = {
    "qassay._calls.arguments": ["AnalyzeOptions"],
    "qassay._search.result": ["SearchProgress", "SearchResult"],
    "qassay.client": ["Client", "analyze"],
    "qassay._results.analysis": ["Analysis"],
    "qassay._results.comparison": ["Comparison"],
    "qassay._results.conjecture": ["ConjectureReport"],
    "qassay._results.evaluation": ["Audit", "Evaluation", "EvaluatorDescription", "Mutation"],
    "qassay._results.lint": ["LintReport"],
    "qassay._views.provenance": ["Provenance"],
    "qassay._results.verification": ["Verification"],
    "qassay_engine.errors": ["QassayError"],
    "qsolve": ["Estimate", "RunOutput"],
    "qsolve.benchmark": ["BenchmarkReport"],
    "qsolve.lint": ["Finding"],
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(module), name)
        if name in __all__:
            return getattr(import_module(f"qassay.analyses.{name.lower()}"), name)
        raise AttributeError(f"module 'qassay' has no attribute {name!r}")
