"""Dynamical Lie algebras: their dimensions and names, and the variances that they predict."""

from qassay_engine.lie.analysis import analyze_lie
from qassay_engine.lie.results import LieAlgebra, LieSummary
from qassay_engine.lie.strings import string_algebra
from qassay_engine.lie.summary import summarize_lie

__all__ = ["LieAlgebra", "LieSummary", "analyze_lie", "string_algebra", "summarize_lie"]
