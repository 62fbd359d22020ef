"""Advice for a user whose `--observable` is written in another tool's notation."""

import os
import re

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


def hint_for(observable: str) -> str:
    """Returns advice on an observable that was refused, if its mistake is a usual one."""
    text = observable.strip()
    # Path.is_file raises for text too long to be a name.
    if os.path.isfile(text) and not text.endswith((".json", ".html")):  # noqa: PTH113
        return '-o takes text. To read terms from a file, write -o "$(cat FILE)".'
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), "")
