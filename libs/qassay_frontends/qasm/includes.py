"""Finds and parses the files that an OpenQASM program includes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from qassay_engine.errors import QassayError
from qassay_frontends.qasm.budget import UnrollBudget
from qassay_frontends.qasm.syntax import QasmStatement, parse
from qassay_frontends.qasm.text import include_paths
from qassay_frontends.refusals import fault

_DECLARATIONS = ("gate", "def", "variable", "let")


class Includes:
    def __init__(self, files: Mapping[str, bytes], version: int, budget: UnrollBudget) -> None:
        self._files, self._version, self._budget = files, version, budget
        self._repeated: dict[str, list[QasmStatement]] = {}
        self._open: set[str] = set()

    @contextmanager
    def opened(self, name: str, includer: str) -> Iterator[tuple[str, list[QasmStatement]]]:
        """Gives a file's path, and the statements to run while it is open.

        A file that is included again declares nothing twice, and one within itself does nothing.
        """
        path = next((path for path in include_paths(name, includer) if path in self._files), "")
        if not path:
            raise fault(f"Cannot include '{name:.200}'. Put it beside this file, or under there.")
        if path in self._open:
            yield path, []
            return
        self._open.add(path)
        yield path, self._repeated[path] if path in self._repeated else self._parse(path)
        self._open.remove(path)

    def _parse(self, path: str) -> list[QasmStatement]:
        try:
            _, statements, weight = parse(self._files[path].decode(errors="replace"), self._version)
        except QassayError as error:
            raise QassayError(error.code, f"In {path:.200}: {error.message}") from None
        self._budget.allow_for(weight)
        self._repeated[path] = [s for s in statements if s.kind not in _DECLARATIONS]
        return statements
