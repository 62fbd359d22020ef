"""Reads a workflow's YAML and JSON files for lint, and finds lines in them."""

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

import yaml

from qsolve._folder.files import MAX_YAML_BYTES, read_json
from qsolve._folder.repository import SKIP_DIRS, Repository
from qsolve._lint.findings import Finding, finding


class LintedFile:
    """A YAML or JSON file that has passed the loader's limits on size and depth."""

    def __init__(self, repository: Repository, path: str) -> None:
        self._repository = repository
        self.path = os.path.normpath(path)

    def finding(self, code: str, message: str, *keys: str | int) -> Finding:
        """Returns a finding at the place that the keys lead to."""
        return finding(code, message, self.path, self.line(keys))

    def line(self, keys: Iterable[str | int]) -> int | None:
        """Returns the line of the last key or index that exists, or None."""
        node, line = self._tree, None
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                place, node = next((p for p in node.value if p[0].value == key), (None, None))
            elif isinstance(node, yaml.SequenceNode) and str(key).isdecimal():
                place = node = node.value[int(key)] if int(key) < len(node.value) else None
            else:
                break
            line = place.start_mark.line + 1 if place else line
        return line

    @functools.cached_property
    def _tree(self) -> Any:
        try:
            content = self._repository.read(self.path, MAX_YAML_BYTES)
            # JSON is YAML too, with rare exceptions that only cost the line.
            return yaml.compose(content, yaml.CSafeLoader)
        except (KeyError, OSError, yaml.YAMLError):
            return None


def read_listed_json(repository: Repository, path: str) -> Any:
    """Returns the data of a JSON file that would travel with the workflow.

    Raises:
        ValueError: It is missing, malformed, outside the folder or in a skipped one.
    """
    refuse_skipped(path)
    return read_json(repository.root, path)


def refuse_skipped(path: str) -> None:
    """Raises ValueError for a path in a folder that lint skips and no server receives."""
    if skipped := SKIP_DIRS.intersection(os.path.normpath(path).split("/")):
        raise ValueError(f"{path} lies in {min(skipped)}, which is no part of a workflow. Move it.")


def line_in(error: Exception) -> int | None:
    """Returns the line that a loader's refusal names."""
    named = re.search(r"is not usable (?:YAML: |JSON: [^:]*: )line (\d{1,9})", str(error))
    return int(named[1]) if named else None
