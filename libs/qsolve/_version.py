"""The release of Qsolve's SDK whose interface this package implements."""

__version__ = "1.1.0"
