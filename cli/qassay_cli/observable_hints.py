"""What to tell someone who writes an observable as another tool would take it."""

import os
import re
from pathlib import Path

import typer

from qassay._text import printable

_DECLARE = "set `nuclei_observable` to it in the script, and leave out -o."
_HINTS = {
    r"^(?i:local_z|global_z|zz_chain|tfim|heisenberg)\b": "A preset starts with `preset:`.",
    r"\.(json|html?)$": "-o is the observable. To save the result, use --out or --report.",
    r"\b[IXYZ]{2,}\b": "Give each letter its qubit: Qiskit's label IXZ is X1*Z0. To use a "
    f"SparsePauliOp as it is, {_DECLARE}",
    r"[XYZ] ?[_(\[{]|@|\[": "Write Z_0, Z(0) and [Z0] as Z0, and a product with * or a space.",
    r"^(?![IXYZixyz\d]+$)[A-Za-z_]\w*$": f"To use an operator that the script builds, {_DECLARE}",
    r"[\u2212\u2013]": "That dash is a typographic one. Type - in its place.",
    r"^(?!(?i:preset:)).*\(": "There are no brackets, so multiply them out.",
    r"\n\s*[\d.IXYZ]": "Terms on separate lines still need + or - between them.",
}
_OPERATOR = re.compile(rb"^(\w+) *=.*\b(?:SparsePauliOp|SparseObservable|PauliSum)\b", re.MULTILINE)


def hint_for(observable: str) -> str:
    """Returns advice on an observable that was refused, if its mistake is a usual one."""
    text = observable.strip()
    # Path.is_file raises for text too long to be a name.
    if os.path.isfile(text) and not text.endswith((".json", ".html")):  # noqa: PTH113
        return '-o takes text. To read terms from a file, write -o "$(cat FILE)".'
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), "")


def warn_of_unused_operator(script: Path, observable: str | None) -> None:
    """Warns if a script that has run builds an operator, and the cost is still the default."""
    if (observable or "").strip() or not (script.is_file() and os.access(script, os.R_OK)):
        return
    code = script.read_bytes()
    if (found := _OPERATOR.findall(code)) and not re.search(rb"nuclei_observable|expval", code):
        name = found[-1].decode()
        warning = (
            f"Warning: {script} declares no observable, so the cost is preset:local_z. To use "
            f"its {name}, add the line `nuclei_observable = {name}`."
        )
        typer.echo(printable(warning), err=True)
