"""Rewrites the generated parts of docs/reference/. With `--check`, fails if they are stale.

A page's generated part lies between `<!-- generated: NAME -->` and `<!-- end generated -->`.
The list of what is public only gains lines.
"""

import re
import sys
from pathlib import Path

from reference import client, commands, objects, protos, websocket

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
SURFACE = FOLDER / "surface.txt"

_REGION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end generated -->)", re.DOTALL)
_REGIONS = {
    "client": client.reference,
    "qassay": lambda: commands.reference("qassay"),
    "qsolve": lambda: commands.reference("qsolve"),
    "services": protos.reference,
}
_HEADER = (
    "# What is public. Every line must go on holding. `make docs` adds lines and removes none."
)


def current_surface(*, every_way: bool = False) -> set[str]:
    python = objects.surface(every_way=every_way)
    return {*commands.surface(), *protos.surface(), *python, *websocket.surface()}


def frozen_surface() -> set[str]:
    lines = SURFACE.read_text(encoding="utf-8").splitlines() if SURFACE.exists() else []
    return {line for line in lines if line and not line.startswith("#")}


def fresh_files() -> dict[Path, str]:
    """Returns what each file should hold."""
    files = {SURFACE: "\n".join([_HEADER, *sorted(frozen_surface() | current_surface()), ""])}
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
        if not path.exists() or path.read_text(encoding="utf-8") != text
    }
    if arguments and stale:
        names = ", ".join(path.name for path in stale)
        return f"These files in docs/reference are out of date: {names}. Run `make docs`."
    for path, text in stale.items():
        path.write_text(text, encoding="utf-8")
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
