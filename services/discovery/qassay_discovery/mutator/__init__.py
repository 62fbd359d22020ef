"""Makes small random edits to a program's text. Nothing is executed."""

from qassay_discovery.mutator.mutants import mutate

__all__ = ["mutate"]
