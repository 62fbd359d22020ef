"""Writes the files that a repair needs, and the arguments of `qassay analyze` that reproduce it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qsolve.host.files import write_whole

if TYPE_CHECKING:
    from qassay import Repair

# These options, and these groups of settings, speak of a script and not of a circuit in its place.
_OF_THE_SCRIPT = ("--param", "--circuit", "--input", "size", "inputs")


class RepairFiles:
    """Turns repairs into arguments.

    Args:
        given: The values of each option that `analyze` takes too, as they were typed.
        observable: The original cost's text.
    """

    def __init__(
        self, file: Path, given: Mapping[str, Sequence[str]], observable: str, folder: Path
    ) -> None:
        self._file, self._given, self._observable, self._folder = file, given, observable, folder

    def arguments(self, repair: "Repair") -> list[str]:
        """Raises `OSError` if a file cannot be written."""
        change, file = repair.change, self._file
        given = {option: list(values) for option, values in self._given.items()}

        def drop(*names: str) -> None:
            for name in names:
                given.pop(name, None)
            kept = given.get("--set", [])
            given["--set"] = [one for one in kept if not _key(one).startswith(names)]

        if change.openqasm:
            drop(*_OF_THE_SCRIPT)
            file = self._write(repair.kind, ".qasm", change.openqasm)
            given["--observable"] = given.get("--observable") or [self._observable]
        if change.observable:
            given["--observable"] = [change.observable]
        if change.params:
            kept = [one for one in given.get("--param", []) if _key(one) not in change.params]
            given["--param"] = [
                *kept,
                *(f"{name}={value}" for name, value in change.params.items()),
            ]
        if change.deviation:
            drop("init")
            given["--init"] = [repair.options["init"]]
        if change.start:
            text = json.dumps(change.start, indent=1, ensure_ascii=False) + "\n"
            given["--around"] = [str(self._write(repair.kind, ".json", text))]
        pairs = ((option, value) for option, values in given.items() for value in values)
        return [str(file), *(word for pair in pairs for word in pair)]

    def _write(self, kind: str, suffix: str, text: str) -> Path:
        """Names a file by its content, so that it replaces nothing from an earlier search."""
        path = self._folder / f"{kind}-{hashlib.sha256(text.encode()).hexdigest()[:8]}{suffix}"
        self._folder.mkdir(exist_ok=True)
        write_whole(path, text)
        return path


def _key(assignment: str) -> str:
    return assignment.partition("=")[0].strip()
