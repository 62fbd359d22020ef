"""Lets `-p NAME=VALUE` set a script's argparse options and top-level constants."""

import argparse
import ast
import contextlib
import math
from collections.abc import Iterator
from typing import Any

from qassay_runner.scripts.constants import set_constants
from qassay_runner.scripts.options import parse_with

_MAX_RECORDED = 300
_MAX_ITEMS = 32
_MAX_NAME_LENGTH = 100


class Overrides:
    """The values that one run of a script is given.

    Attributes:
        settable: Each option and constant that could be set, with its value in this run. That is
            None if it is unknown, or is anything but a number, a boolean or a short list of them.
            Strings are left out because they may be secrets.

    Examples:
        >>> overrides = Overrides({"n": 6})
        >>> tree = overrides.rewrite(ast.parse("n, token = 4, 'secret'; rate = 1 / 4"))
        >>> overrides.settable
        {'n': 6, 'token': None, 'rate': 0.25}
    """

    def __init__(self, params: dict[str, Any]) -> None:
        self._params = dict(params)  # The script may change its own.
        self.settable: dict[str, Any] = {}

    def rewrite(self, tree: ast.Module) -> ast.Module:
        """Puts the given values in place of a script's constants. No line changes its number."""
        self._record(set_constants(tree, self._params))
        return tree

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Gives the values to every argparse parser while the script runs.

        Parsing then raises `execution_error` for a value that an option refuses, or for a
        required option that has none.
        """
        original = argparse.ArgumentParser.parse_known_args

        def parse(parser: argparse.ArgumentParser, args: Any = None, namespace: Any = None) -> Any:
            parsed, values = parse_with(
                self._params, parser, args, lambda: original(parser, args, namespace)
            )
            self._record(values)
            return parsed

        argparse.ArgumentParser.parse_known_args = parse  # type: ignore[method-assign,assignment]
        try:
            yield
        finally:
            argparse.ArgumentParser.parse_known_args = original  # type: ignore[method-assign]

    def _record(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            fits = len(self.settable) < _MAX_RECORDED and len(name) <= _MAX_NAME_LENGTH
            if (fits and name.isprintable()) or name in self.settable or name in self._params:
                self.settable[name] = _reportable(value)


def _reportable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(value) if len(value) <= _MAX_ITEMS and all(map(_is_number, value)) else None
    return value if _is_number(value) else None


def _is_number(value: Any) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return type(value) in (bool, int) and abs(value) < 2**63
