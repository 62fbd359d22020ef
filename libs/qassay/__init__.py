"""qassay tests a quantum program before anyone spends machine time on it.

The public names are those in `__all__`, `qassay.openevolve` and the gRPC stubs in `qassay.v1`. They
load on first use, because servers fork from processes that import this package and must stay free
of gRPC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qassay._client import Client, analyze
    from qassay._results.analysis import Analysis
    from qassay._results.comparison import Comparison
    from qassay._results.conjecture import ConjectureReport
    from qassay._results.evaluation import Audit, Evaluation
    from qassay._results.lint import LintReport
    from qassay._verify.verification import Verification
    from qassay_engine.errors import QassayError

__all__ = [
    "Analysis",
    "Audit",
    "Client",
    "Comparison",
    "ConjectureReport",
    "Evaluation",
    "LintReport",
    "QassayError",
    "Verification",
    "analyze",
]

_MODULES = {
    "Analysis": "qassay._results.analysis",
    "Audit": "qassay._results.evaluation",
    "Client": "qassay._client",
    "Comparison": "qassay._results.comparison",
    "ConjectureReport": "qassay._results.conjecture",
    "Evaluation": "qassay._results.evaluation",
    "LintReport": "qassay._results.lint",
    "QassayError": "qassay_engine.errors",
    "Verification": "qassay._verify.verification",
    "analyze": "qassay._client",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'qassay' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
