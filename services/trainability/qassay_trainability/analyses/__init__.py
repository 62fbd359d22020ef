"""The analyses. Each module here defines `ANALYSIS`, and is found without being listed."""

import functools
import importlib
import pkgutil

from qassay.v1.trainability_pb2 import Analysis
from qassay_trainability.analysis_record import ServedAnalysis
from qassay_wire.scalars import enum_value


@functools.cache
def all_analyses() -> dict[Analysis.ValueType, ServedAnalysis]:
    """Returns every analysis by its number in the enum, in that order."""
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    records = [importlib.import_module(name).ANALYSIS for name in names]
    return dict(sorted((enum_value(Analysis, record.name), record) for record in records))
