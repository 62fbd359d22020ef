"""qassay tests a quantum program before anyone spends machine time on it.

The public names are those in `__all__`, `qassay.openevolve` and the gRPC stubs in `qassay.v1`. They
load on first use, because servers fork from processes that import this package and must stay free
of gRPC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qassay._calls.arguments import AnalyzeOptions as AnalyzeOptions
    from qassay._results.analysis import Analysis as Analysis
    from qassay._results.comparison import Comparison as Comparison
    from qassay._results.conjecture import ConjectureReport as ConjectureReport
    from qassay._results.evaluation import Audit as Audit
    from qassay._results.evaluation import Evaluation as Evaluation
    from qassay._results.evaluation import EvaluatorDescription as EvaluatorDescription
    from qassay._results.evaluation import Mutation as Mutation
    from qassay._results.evaluation import Target as Target
    from qassay._results.lint import LintReport as LintReport
    from qassay._results.loading import load_result as load_result
    from qassay._results.repairs import Repairs as Repairs
    from qassay._results.verification import Verification as Verification
    from qassay._search.result import SearchProgress as SearchProgress
    from qassay._search.result import SearchResult as SearchResult
    from qassay._views.provenance import Provenance as Provenance
    from qassay._views.repair import Repair as Repair
    from qassay.analyses.budget import Budget as Budget
    from qassay.analyses.entanglement import Entanglement as Entanglement
    from qassay.analyses.expressibility import Expressibility as Expressibility
    from qassay.analyses.fisher import Fisher as Fisher
    from qassay.analyses.gradients import Gradients as Gradients
    from qassay.analyses.kernel import Kernel as Kernel
    from qassay.analyses.landscape import Landscape as Landscape
    from qassay.analyses.lie import Lie as Lie
    from qassay.analyses.scaling import Scaling as Scaling
    from qassay.analyses.training import Training as Training
    from qassay.client import Client as Client
    from qassay.client import analyze as analyze
    from qassay_engine.errors import QassayError as QassayError
    from qsolve import Estimate as Estimate
    from qsolve import RunOutput as RunOutput
    from qsolve.benchmark import BenchmarkReport as BenchmarkReport
    from qsolve.lint import Finding as Finding

_NAMES = {
    "qassay._calls.arguments": ["AnalyzeOptions"],
    "qassay._results.analysis": ["Analysis"],
    "qassay._results.comparison": ["Comparison"],
    "qassay._results.conjecture": ["ConjectureReport"],
    "qassay._results.evaluation": [
        "Audit",
        "Evaluation",
        "EvaluatorDescription",
        "Mutation",
        "Target",
    ],
    "qassay._results.lint": ["LintReport"],
    "qassay._results.loading": ["load_result"],
    "qassay._results.repairs": ["Repairs"],
    "qassay._results.verification": ["Verification"],
    "qassay._search.result": ["SearchProgress", "SearchResult"],
    "qassay._views.provenance": ["Provenance"],
    "qassay._views.repair": ["Repair"],
    "qassay.analyses.budget": ["Budget"],
    "qassay.analyses.entanglement": ["Entanglement"],
    "qassay.analyses.expressibility": ["Expressibility"],
    "qassay.analyses.fisher": ["Fisher"],
    "qassay.analyses.gradients": ["Gradients"],
    "qassay.analyses.kernel": ["Kernel"],
    "qassay.analyses.landscape": ["Landscape"],
    "qassay.analyses.lie": ["Lie"],
    "qassay.analyses.scaling": ["Scaling"],
    "qassay.analyses.training": ["Training"],
    "qassay.client": ["Client", "analyze"],
    "qassay_engine.errors": ["QassayError"],
    "qsolve": ["Estimate", "RunOutput"],
    "qsolve.benchmark": ["BenchmarkReport"],
    "qsolve.lint": ["Finding"],
}

if not TYPE_CHECKING:
    __all__ = sorted(name for names in _NAMES.values() for name in names)

    def __dir__() -> list[str]:
        return __all__

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'qassay' has no attribute {name!r}")
