"""Rewrites the generated parts of docs/reference/. With `--check`, fails if they are stale.

A page's generated part lies between `<!-- generated: NAME -->` and `<!-- end generated -->`.
"""

import re
import sys
from pathlib import Path

from reference import client, commands, protos

FOLDER = Path(__file__).parent.parent / "docs" / "reference"

_REGION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end generated -->)", re.DOTALL)
_REGIONS = {
    "client": client.reference,
    "qassay": lambda: commands.reference("qassay"),
    "qsolve": lambda: commands.reference("qsolve"),
    "services": protos.reference,
}


def fresh_files() -> dict[Path, str]:
    """Returns what each file should hold."""
    files = {}
    for page in sorted(FOLDER.glob("*.md")):
        files[page] = _REGION.sub(
            lambda found: f"{found[1]}\n{_REGIONS[found[2]]()}\n\n{found[3]}",
            page.read_text(encoding="utf-8"),
        )
    return files


def main(arguments: list[str]) -> str | None:
    """Returns what is wrong, if anything."""
    if arguments not in ([], ["--check"]):
        return "Usage: generate_docs.py [--check]"
    stale = {
        path: text
        for path, text in fresh_files().items()
        if path.read_text(encoding="utf-8") != text
    }
    if arguments and stale:
        names = ", ".join(path.name for path in stale)
        return f"These files in docs/reference are out of date: {names}. Run `make docs`."
    for path, text in stale.items():
        path.write_text(text, encoding="utf-8")
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
