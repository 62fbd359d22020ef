"""The reference of the Python client, from its signatures and docstrings."""

import ast
import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import qassay
import qassay.openevolve
from reference import objects
from reference.markdown import anchor, escaped, link_to, table

_LINE_LENGTH = 88
_ROOT = Path(__file__).parents[2]


def reference() -> str:
    """Returns sections for the calls, their argument types and their results."""
    public = objects.exported(qassay) | objects.exported(qassay.openevolve)
    calls = {"qassay.analyze": qassay.analyze, "qassay.Client": qassay.Client}
    for name, method in objects.members(qassay.Client).items():
        if not name.startswith("_"):
            calls[f"Client.{name}"] = method
    calls |= {name: found for name, found in public.items() if inspect.isfunction(found)}
    returned = {inner for call in calls.values() for _, inner in objects.held(call)}
    results = {
        name: found
        for name, found in public.items()
        if found in returned or found is qassay.QassayError
    }
    others = [found for found in public.values() if found not in (calls | results).values()]
    parts = [*others, *objects.result_types(list(public.values()))]
    titles = _titles(parts) | {found: name for name, found in results.items()}
    return "\n\n".join(
        [
            "## Calls",
            ", ".join(map(link_to, calls)),
            *(text for name, found in calls.items() for text in _call(name, found)),
            "## Argument types",
            table(("Name", "Stands for"), _aliases(list(calls.values()))),
            "## Results",
            ", ".join(map(link_to, results)),
            *(text for found in results.values() for text in _result(found, titles)),
            "## Parts of results",
            "Each name links to its source, whose docstring explains the fields, as `help` does.",
            "\n".join(sorted(_part(found, titles, parts) for found in parts)),
        ]
    )


def _docstring(found: Any) -> dict[str, str]:
    """Returns the sections by title. The opening prose has the empty title."""
    opening, *rest = re.split(
        r"(?m)^(\w+):\n(?= )", ast.get_docstring(objects.definition(found)) or ""
    )
    return {"": opening.strip()} | dict(
        zip(rest[::2], map(textwrap.dedent, rest[1::2]), strict=True)
    )


def _entries(section: str) -> list[tuple[str, str]]:
    entries = (entry.partition(":") for entry in re.split(r"\n(?=\S)", section.strip()) if entry)
    return [(names, escaped(text)) for names, _, text in entries]


def _as_code(names: str) -> str:
    return re.sub(r"\w+", r"`\g<0>`", names)


def _prose(found: Any) -> Iterator[str]:
    sections = _docstring(found)
    yield from (escaped(paragraph) for paragraph in sections[""].split("\n\n") if paragraph)
    if rows := _entries(sections.get("Args", "")):
        yield table(
            ("Argument", "Meaning"),
            ((_as_code(names), text) for names, text in rows),
        )
    if "Returns" in sections:
        yield f"Returns: {escaped(sections['Returns'])}"
    yield from (f"Raises `{name}`: {text}" for name, text in _entries(sections.get("Raises", "")))


def _call(name: str, found: Any) -> Iterator[str]:
    function = vars(found)["__init__"] if isinstance(found, type) else found
    yield f"### {name}"
    yield f"```python signature\n{_signature(name, function)}\n```"
    yield from _prose(found)


def _signature(name: str, function: Any) -> str:
    node = objects.definition(function)
    types = {
        arg.arg: objects.type_text(arg.annotation)
        for arg in [*node.args.args, *node.args.kwonlyargs]
    }
    parameters = objects.parameters(function)
    words = []
    if options := objects.unpacked(function):
        types |= objects.fields(options)
    for parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if parameter.default is ... and function is not qassay.analyze:
            # Only the function that describes them spells them out.
            words = [*words[: -1 if words[-1] == "*" else None], f"**{node.args.kwarg.arg}"]
            break
        words.append(f"{parameter.name}: {types[parameter.name]}{_default(parameter)}")
    ending = "" if node.name == "__init__" else f" -> {objects.returned(function)}"
    line = f"{name}({', '.join(words)}){ending}"
    if len(line) <= _LINE_LENGTH:
        return line
    return "\n".join([f"{name}(", *(f"    {word}," for word in words), f"){ending}"])


def _default(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return ""
    return " = " + (
        "..." if parameter.default is ... else repr(parameter.default).replace("'", '"')
    )


def _aliases(calls: list[Any]) -> list[tuple[str, str]]:
    found: dict[str, str] = {}
    for call in filter(inspect.isfunction, calls):
        for node in ast.walk(objects.definition(call).args):
            if isinstance(node, ast.arg):
                found |= objects.aliases(call.__module__, objects.type_text(node.annotation))
    return [(f"`{name}`", f"`{meaning}`") for name, meaning in sorted(found.items())]


def _titles(classes: list[type]) -> dict[type, str]:
    """Returns each class's name, numbered if an earlier class has it too."""
    counts: Counter[str] = Counter()
    titles = {}
    for found in classes:
        name = "qsolve." * found.__module__.startswith("qsolve") + found.__name__
        counts[name] += 1
        titles[found] = name if counts[name] == 1 else f"{name} {counts[name]}"
    return titles


def _type(owner: Any, annotation: str, titles: dict[type, str]) -> str:
    text = re.sub(
        r"\b\w+\.(?=[A-Z])(?!PathLike)", "", objects.spelled_out(owner.__module__, annotation)
    )
    named = (found for found in objects.resolved(owner, annotation) if isinstance(found, type))
    title = next((titles[found] for found in named if found in titles), None)
    return f"[`{text}`](#{anchor(title)})" if title else f"`{text}`" * bool(text)


def _member_rows(cls: type, titles: dict[type, str]) -> Iterator[tuple[str, str, str]]:
    """Yields names, types and meaning. Fields that share a meaning, or else a type, share a row."""
    kinds = {name: _type(cls, kind, titles) for name, kind in objects.fields(cls).items()}
    for names, meaning in _entries(_docstring(cls).get("Attributes", "")):
        types = [kinds.pop(name, "") for name in names.split(", ")]
        yield _as_code(names), types[0] if len(set(types)) == 1 else ", ".join(types), meaning
    for kind in dict.fromkeys(kinds.values()):
        yield _as_code(", ".join(name for name in kinds if kinds[name] == kind)), kind, ""
    for name, function in objects.members(cls).items():
        if not name.startswith("_"):
            arguments = ", ".join(parameter.name for parameter in objects.parameters(function))
            call = name if objects.is_property(cls, name) else f"{name}({arguments})"
            returned = objects.returned(function)
            yield f"`{call}`", _type(function, returned, titles), " ".join(_prose(function))


def _result(cls: type, titles: dict[type, str]) -> Iterator[str]:
    if "Args" in _docstring(cls):
        yield from _call(titles[cls], cls)
    else:
        yield from (f"### {titles[cls]}", *_prose(cls))
    rows = list(_member_rows(cls, titles))
    if bare := [(names, kind) for names, kind, meaning in rows if not meaning]:
        yield table(("Fields", "Type"), bare)
    if explained := [row for row in rows if row[2]]:
        yield table(("Member", "Type", "Meaning"), explained)


def _part(cls: type, titles: dict[type, str], parts: list[type]) -> str:
    """Returns a list item that names the members, less those of a base that is listed too."""
    bases = [base for base in cls.__bases__ if base in parts]
    inherited = {name for base in bases for name in _member_names(base)}
    words = [f"those of [`{titles[base]}`](#{anchor(titles[base])})" for base in bases]
    words += [f"`{name}`" for name in _member_names(cls) if name not in inherited]
    source = Path(inspect.getfile(cls)).relative_to(_ROOT).as_posix()
    target = f'<a name="{anchor(titles[cls])}"></a>'
    return f"- {target}[`{titles[cls].split()[0]}`](../../{source}): {', '.join(words)}"


def _member_names(cls: type) -> list[str]:
    methods = (
        name if objects.is_property(cls, name) else f"{name}()"
        for name in objects.members(cls)
        if not name.startswith("_")
    )
    return [*objects.fields(cls), *methods]
