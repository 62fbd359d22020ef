"""Makes users' text safe to print. It needs only the standard library."""

from qsolve._printable import printable
from qsolve._relay import CommandEscaper

__all__ = ["CommandEscaper", "printable"]
