"""Opens a saved result of any kind that can be exported."""

import os

from qassay._results.analysis import Analysis
from qassay._results.comparison import Comparison
from qassay._results.evaluation import Evaluation
from qassay._results.repairs import Repairs
from qassay._views.base import nested
from qassay.files.job_inputs import JobInputs
from qassay.files.saved import invalid_file, read_saved


def load_result(path: str | os.PathLike[str]) -> Analysis | Comparison | Repairs | Evaluation:
    """Reads what `analyze`, `compare`, `repair` or `evaluate` saved.

    Raises:
        QassayError: `invalid_file` if it cannot be read, is something else, or is from a newer
            qassay.
    """
    saved = read_saved(path)
    try:
        result: Analysis | Comparison | Repairs | Evaluation
        match nested(saved, "type"):
            case "comparison":
                result = Comparison._from_saved(saved, path)
            case "repair_result":
                message = {k: v for k, v in saved.items() if k != "format_version"}
                result = Repairs(message, None, JobInputs(None, None, None))
            case "discovery_evaluation":
                result = Evaluation.model_validate(saved["evaluation"])
            case _:
                result = Analysis._from_saved(saved, path)
        list(result._export_rows())  # Views are otherwise checked only when they are first read.
    except (KeyError, TypeError, ValueError):
        raise invalid_file(path, "has been edited, and is no longer a whole result") from None
    return result
