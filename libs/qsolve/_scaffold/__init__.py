"""Writes a new workflow from the files in `template/`."""

import datetime
import re
import sys
from pathlib import Path
from string import Template

import yaml

from qsolve._folder.manifest import SLUG

# The suffix keeps Python's tools from taking the templates for part of this package.
_SUFFIX = ".tmpl"
_TEMPLATES = Path(__file__).with_name("template")

# The place before markup. Some characters are markup only at the start of a line.
_MARKUP = re.compile(r"(?=[\\`*_\[\]<>&#|~$])|^(?=[-+=])|^\d+(?=[.)](?: |$))")


def create(name: str, summary: str, parent: str | Path) -> Path:
    """Writes a QAOA solver for QUBOs that passes `qsolve check`, and returns its folder.

    Args:
        name: The workflow's name, and its folder's.
        summary: Any text. It is never read as YAML or Markdown.
        parent: Where the folder goes. It is made if it is missing.

    Raises:
        ValueError: The name is no slug.
        FileExistsError: Something of that name is there already.
    """
    if not SLUG.fullmatch(name):
        raise ValueError(
            "A workflow's name is 2 to 63 lower-case letters, digits and dashes, and does not "
            f"start with a dash, but this is {name!r}. Try one like 'my-workflow'."
        )
    summary = summary.encode(errors="replace").decode()
    values = {
        "name": name,
        "yaml_name": _yaml_text(name),
        "yaml_summary": _yaml_text(summary),
        "markdown_summary": _MARKUP.sub(r"\g<0>\\", " ".join(summary.split())),
        "year": datetime.date.today().year,
    }
    root = Path(parent, name)
    try:
        root.mkdir(parents=True)
    except FileExistsError:
        raise FileExistsError(f"{root} already exists. Choose another name, or move it.") from None
    for template in _TEMPLATES.rglob(f"*{_SUFFIX}"):
        target = root / template.relative_to(_TEMPLATES).with_suffix("")
        target.parent.mkdir(exist_ok=True)
        text = Template(template.read_text(encoding="utf-8")).substitute(values)
        target.write_text(text, encoding="utf-8")
    return root


def _yaml_text(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).strip()
