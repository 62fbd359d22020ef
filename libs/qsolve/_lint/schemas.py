"""Lints a workflow's two schemas and its example inputs (E020 to E024)."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

from qsolve._errors import WorkflowError
from qsolve._folder.repository import Repository
from qsolve._folder.schemas import mismatch
from qsolve._lint.documents import LintedFile, line_in, read_listed_json
from qsolve._lint.findings import Finding, finding

MAX_SCHEMA_BYTES = 256 * 1024

# More than a schema within the size limit can hold, so only references can reach it.
_MAX_APPLICATIONS = 100_000
_REFERENCES = ("$ref", "$dynamicRef")
_DATA = frozenset({"required", "enum", "const", "default", "examples"})
_NAME_MAPS = frozenset(
    {"properties", "patternProperties", "definitions", "$defs"}
    | {"dependencies", "dependentSchemas", "dependentRequired"}
)
# Their subschemas apply to the same value as their parent does.
_IN_PLACE = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependencies", "dependentSchemas"}
    | set(_REFERENCES)
)
_NO_REGEX = "A regular expression can take any time to match. Check the text in __init__ instead."


class SchemaFile:
    """One schema file.

    Attributes:
        findings: What is wrong with it. Once there is anything, no data is checked against it.
    """

    def __init__(self, content: dict[str, Any], document: LintedFile) -> None:
        self._content, self._document = content, document
        self.findings = list(self._check())

    def complaint(self, data: Any) -> str | None:
        """Returns how the data breaks the schema, if it does and the schema can tell."""
        try:
            found = None if self.findings else mismatch(self._content, data)
        except WorkflowError as error:
            self.findings.append(self._document.finding("E020", str(error)))
            return None
        return found and "does not fit the input schema at {}: {}".format(*found)

    def _check(self) -> Iterator[Finding]:
        if (size := len(json.dumps(self._content))) > MAX_SCHEMA_BYTES:
            yield self._document.finding(
                "E022",
                f"A schema may take {MAX_SCHEMA_BYTES:,} bytes, but this takes {size:,}. "
                "Move long lists of values into a data file, and check them in __init__.",
            )
            return
        yield from self._check_draft()
        nodes = _reachable(self._content)
        for node in nodes.values():
            for keyword, message in _forbidden(node.value):
                keys = (*node.keys, keyword)
                pointer = "".join(f"/{k.replace('~', '~0').replace('/', '~1')}" for k in keys)
                place = f"{self._document.path}#{pointer}"
                yield finding("E021", message, place, self._document.line(keys))
        if _most_applications(nodes) > _MAX_APPLICATIONS:
            yield self._document.finding(
                "E022",
                f"Its references make one value meet over {_MAX_APPLICATIONS:,} subschemas. "
                "Refer to each definition less often.",
            )

    def _check_draft(self) -> Iterator[Finding]:
        # Unlike `check_schema`, this compiles none of the schema's patterns.
        validator = Draft7Validator(Draft7Validator.META_SCHEMA)
        try:
            error = best_match(validator.iter_errors(self._content))
        except RecursionError:
            yield self._document.finding("E020", "This schema is nested too deeply. Flatten it.")
            return
        if error:
            place = "/".join(map(str, error.absolute_path))
            message = f"This is no valid draft-07 schema at #/{place}: {error.message:.400}"
            yield self._document.finding("E020", message, *error.absolute_path)


def check_examples(
    repository: Repository, paths: list[str], schema: SchemaFile, manifest: LintedFile
) -> Iterator[Finding]:
    if not paths:
        message = "No example input is declared. List a JSON file under inputs.examples."
        yield manifest.finding("E024", message, "inputs", "examples")
    for path in dict.fromkeys(paths):
        try:
            data = read_listed_json(repository, path)
        except ValueError as error:
            yield finding("E023", f"An example is unreadable: {error}", path, line_in(error))
            continue
        if complaint := schema.complaint(data):
            yield finding("E023", f"The example {complaint}", path)


class _Node(NamedTuple):
    """A value in a schema file, the keys that lead to it, and what `#` means there."""

    value: Any
    keys: tuple[str, ...] = ()
    scope: "_Node | None" = None

    def child(self, key: str | int) -> "_Node":
        return _Node(self.value[key], (*self.keys, str(key)), self.own_scope())

    def own_scope(self) -> "_Node":
        names = (self.value.get(k) for k in ("$id", "id")) if isinstance(self.value, dict) else ()
        is_named = any(isinstance(name, str) and name[:1] != "#" for name in names)
        return self if is_named or self.scope is None else self.scope

    def subschemas(self) -> Iterator[tuple[str, "_Node"]]:
        """Yields each with its keyword. What a reference names is one, wherever it lies."""
        for keyword, value in self.value.items():
            if keyword in _REFERENCES and isinstance(value, str):
                found = list(self._targets(value))
            elif isinstance(value, list) or (keyword in _NAME_MAPS and isinstance(value, dict)):
                keys = range(len(value)) if isinstance(value, list) else value
                found = [] if keyword in _DATA else list(map(self.child(keyword).child, keys))
            else:
                found = [] if keyword in _DATA else [self.child(keyword)]
            yield from ((keyword, node) for node in found if isinstance(node.value, dict))

    def _targets(self, reference: str) -> Iterator["_Node"]:
        # Dialects disagree on when an id begins a scope, so every enclosing one is tried.
        scope: _Node | None = self.own_scope() if reference.startswith("#/") else None
        while scope:
            node = scope
            try:
                for part in unquote(reference[2:]).split("/"):
                    key = part.replace("~1", "/").replace("~0", "~")
                    node = node.child(int(key) if isinstance(node.value, list) else key)
                yield node
            except (LookupError, TypeError, ValueError):
                pass
            scope = scope.scope


def _reachable(schema: dict[str, Any]) -> dict[int, _Node]:
    """Returns every subschema, by the identity of its dictionary."""
    queue = [_Node(schema)]
    nodes = {id(schema): queue[0]}
    for node in queue:
        for _, child in node.subschemas():
            if nodes.setdefault(id(child.value), child) is child:
                queue.append(child)
    return nodes


def _forbidden(schema: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for keyword in ("pattern", "patternProperties"):
        if keyword in schema:
            yield keyword, f"The keyword {keyword!r} is not allowed. {_NO_REGEX}"
    if schema.get("format") == "regex":
        yield "format", f"The format 'regex' is not allowed. {_NO_REGEX}"
    reference = schema.get("$ref")
    if isinstance(reference, str) and not reference.startswith("#"):
        message = f"A $ref must start with '#', since nothing is fetched, but is {reference!r}."
        yield "$ref", f"{message} Copy what it names under 'definitions'."


def _most_applications(nodes: dict[int, _Node]) -> int:
    """Returns the most subschemas that one value can meet. A loop counts once."""
    counts: dict[int, int] = {}
    stack: list[tuple[int, list[int] | None]] = [(key, None) for key in nodes]
    while stack:
        key, children = stack.pop()
        if children is not None:
            counts[key] += sum(counts[child] for child in children)
        elif key not in counts:
            counts[key] = 1
            children = [id(n.value) for word, n in nodes[key].subschemas() if word in _IN_PLACE]
            stack += [(key, children), *((child, None) for child in children)]
    return max(counts.values())
