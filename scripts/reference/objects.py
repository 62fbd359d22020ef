"""The public Python names: their members, parameters and fields.

Types are read from the source, since their reprs change with Python's version, and many are not
imported at run time.
"""

import ast
import functools
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGES = ("qassay", "qassay_engine", "qsolve")
_NAME = re.compile(r'(?<![\w."])[A-Za-z_][\w.]*')
_PROTOCOL_METHODS = ("__bool__", "__call__", "__enter__", "__iter__", "__len__")


def exported(module: ModuleType) -> dict[str, Any]:
    """Returns what `__all__` names, or else the module's own functions and constants."""
    own = (
        name
        for name, found in vars(module).items()
        if not name.startswith("_")
        and (name.isupper() or getattr(found, "__module__", None) == module.__name__)
    )
    names = getattr(module, "__all__", own)
    return {f"{module.__name__}.{name}": getattr(module, name) for name in names}


def _is_ours(found: object) -> bool:
    return isinstance(found, type) and found.__module__.partition(".")[0] in _PACKAGES


@functools.cache
def _module_tree(name: str) -> ast.Module:
    return ast.parse(Path(inspect.getfile(import_module(name))).read_bytes())


def definition(found: Any) -> Any:
    """Returns the syntax tree of a class, function or method."""
    found = inspect.unwrap(found)
    node: Any = _module_tree(found.__module__)
    for name in found.__qualname__.split("."):
        *_, node = (child for child in node.body if getattr(child, "name", None) == name)
    return node


def type_text(annotation: ast.expr | None) -> str:
    """Returns an annotation as it is written, less the quotes of a forward reference."""
    match annotation:
        case None:
            return ""
        case ast.Constant(str(text)):
            annotation = ast.parse(text, mode="eval").body
    return ast.unparse(annotation).replace("'", '"')


def members(cls: type) -> dict[str, Any]:
    """Returns a class's public methods and properties, each as its function."""
    found = {}
    for base in filter(_is_ours, reversed(cls.__mro__)):
        for node in definition(base).body:
            if isinstance(node, ast.FunctionDef) and (
                node.name in _PROTOCOL_METHODS or not node.name.startswith("_")
            ):
                member = vars(base)[node.name]
                wrapped = (getattr(member, key, None) for key in ("fget", "func", "__func__"))
                found[node.name] = next(filter(None, wrapped), member)
    return found


def is_property(cls: type, name: str) -> bool:
    return isinstance(inspect.getattr_static(cls, name), property | functools.cached_property)


def fields(cls: type) -> dict[str, str]:
    """Returns the types of a class's public data. One that only `__init__` sets may have none."""
    found: dict[str, str] = {}
    for base in filter(_is_ours, reversed(cls.__mro__)):
        for node in definition(base).body:
            match node:
                case ast.AnnAssign(ast.Name(name), annotation):
                    found[name] = type_text(annotation)
                case ast.FunctionDef("__init__"):
                    types = {arg.arg: type_text(arg.annotation) for arg in node.args.args}
                    for name in _assigned(node):
                        found.setdefault(name, types.get(name, ""))
    return {
        name: kind for name, kind in found.items() if not name.startswith(("_", "model_config"))
    }


def _assigned(method: ast.FunctionDef) -> Iterator[str]:
    for node in ast.walk(method):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def returned(function: Any) -> str:
    return type_text(definition(function).returns)


@functools.cache
def _statement_for(module: str, name: str) -> tuple[str, str, ast.expr | None]:
    """Follows our imports of a name, even those for type checkers alone.

    Returns:
        The last module and the name there, with the value that it is given, if any.
    """
    for node in ast.walk(_module_tree(module)):
        match node:
            case ast.ImportFrom(str(source), aliases) if source.partition(".")[0] in _PACKAGES:
                for alias in aliases:
                    if (alias.asname or alias.name) == name:
                        return _statement_for(source, alias.name)
            case ast.Assign([ast.Name(target)], value) if target == name and not node.col_offset:
                return module, name, value
            case ast.AnnAssign(ast.Name(target), ast.Name("TypeAlias"), value) if target == name:
                return module, name, value
    return module, name, None


def resolved(owner: Any, annotation: str) -> Iterator[Any]:
    """Yields what each name in an annotation of `owner` stands for, or None if it is unknown."""
    for dotted in _NAME.findall(annotation):
        first, *rest = dotted.split(".")
        module, name, _ = _statement_for(owner.__module__, first)
        found = getattr(import_module(module), name, None)
        yield found and functools.reduce(getattr, rest, found)


def aliases(module: str, annotation: str) -> dict[str, str]:
    """Returns what each alias in an annotation stands for, with no alias left in that."""
    statements = {name: _statement_for(module, name) for name in _NAME.findall(annotation)}
    return {
        name: spelled_out(home, type_text(value))
        for name, (home, _, value) in statements.items()
        if value and not isinstance(value, ast.Call)  # A type variable stands for itself.
    }


def spelled_out(module: str, annotation: str) -> str:
    meanings = aliases(module, annotation)
    return _NAME.sub(lambda name: meanings.get(name[0], name[0]), annotation)


def parameters(function: Any) -> list[inspect.Parameter]:
    """Returns what a caller passes, with `**options: Unpack[...]` spelled out."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD and (options := unpacked(function)):
            found += [
                inspect.Parameter(name, parameter.KEYWORD_ONLY, default=...)
                for name in fields(options)
            ]
        elif parameter.name not in ("self", "cls"):
            found.append(parameter)
    return found


def unpacked(function: Any) -> type | None:
    """Returns the TypedDict that describes a function's keyword arguments."""
    if isinstance(function, type) or not (rest := definition(function).args.kwarg):
        return None
    return next(filter(_is_ours, resolved(function, type_text(rest.annotation))), None)


def held(found: Any) -> Iterator[tuple[str, type]]:
    """Yields each of our classes that this returns or holds, after the way to it."""
    if isinstance(found, type):
        ways = [
            (f".{name}", base, kind)
            for base in filter(_is_ours, found.__mro__)
            for name, kind in fields(base).items()
        ]
        for name, function in members(found).items():
            way = f".{name}" if is_property(found, name) else f".{name}()"
            ways.append((way, function, returned(function)))
    else:
        ways = [("()", found, returned(found))]
    for way, owner, annotation in ways:
        yield from ((way, named) for named in resolved(owner, annotation) if _is_ours(named))


def result_types(roots: list[Any]) -> list[type]:
    """Returns our other classes that these return or hold, however deep."""
    seen = list(roots)
    for found in seen:
        seen += dict.fromkeys(inner for _, inner in held(found) if inner not in seen)
    return seen[len(roots) :]
