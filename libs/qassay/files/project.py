"""Finds a script's project root, and the folders that its code adds to Python's search path."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

_ROOT_MARKERS = (".git", ".hg", "pyproject.toml", "setup.py", "setup.cfg")
_KEEP_A_PATH = {"as_posix", "expanduser", "fspath", "normpath", "str"}
_MAKE_A_PATH_ABSOLUTE = {"absolute", "abspath", "realpath", "resolve"}
_JOIN_PATHS = {"Path", "PurePath", "join", "joinpath"}
_MAX_STEPS = 200


def project_root(folder: Path) -> tuple[Path, bool]:
    """Returns the highest folder that a script's modules may come from, and whether it is marked.

    It is the nearest folder with a marker such as `.git`. With none, it is the folder above the
    script's, or above the outermost package that holds the script. It is never the home folder or
    one above that, unless the script itself lies there.
    """
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 (`Path.home` can raise.)
    allowed = [folder]
    for parent in folder.parents:
        if home.is_relative_to(parent) or not is_sendable(allowed[-1].name):
            break
        allowed.append(parent)
    for place in allowed:
        if any(os.path.lexists(place / marker) for marker in _ROOT_MARKERS):
            return place, True
    outside = (place for place in allowed[1:] if not os.path.lexists(place / "__init__.py"))
    return next(outside, allowed[-1]), False


def is_sendable(name: str) -> bool:
    """Returns whether a file's or a folder's name may be part of a path that is sent."""
    return not name.startswith(".") and name.isprintable() and "\\" not in name


def is_installed(name: str, folder: Path) -> bool:
    """Returns whether Python has a top-level module of this name, other than a folder's own."""
    if name in sys.stdlib_module_names:
        return True
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    own = (folder / f"{name}.py", folder / name / "__init__.py")
    return bool(spec and spec.origin and Path(os.path.realpath(spec.origin)) not in own)


def added_folders(nodes: list[ast.AST], file: Path, working_folder: Path) -> Iterator[Path]:
    """Yields the folders that a module puts in `sys.path` or moves to, as far as its text says.

    Args:
        nodes: Every node of the module's tree.
        file: Where the module lies.
        working_folder: Where the script starts.
    """
    variables: dict[str, ast.expr] = {"__file__": ast.Constant(str(file))}
    expressions: list[ast.expr] = []
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value:
                    variables.setdefault(name, value)
            case ast.Call(ast.Attribute(owner, "append" | "insert" | "extend"), [*_, value]):
                if _is_search_path(owner):
                    expressions.append(value)
            case ast.AugAssign(owner, _, value) | ast.Assign([owner], value):
                if _is_search_path(owner):
                    expressions.append(value)
            case ast.Call(ast.Attribute(_, "addsitedir" | "chdir"), [value]) | ast.Call(
                ast.Attribute(_, "run_line_magic"), [ast.Constant("cd"), value]
            ):
                expressions.append(value)
    for expression in expressions:
        lists = [node.elts for node in ast.walk(expression) if isinstance(node, ast.List)]
        for item in [item for items in lists for item in items] or [expression]:
            try:
                text = _PathReader(variables, working_folder).read(item)
            except LookupError:
                continue
            yield Path(os.path.normpath(working_folder / text))


def _is_search_path(node: ast.expr) -> bool:
    match node:
        case ast.Attribute(ast.Name("sys") | ast.Attribute(_, "sys"), "path") | ast.Name("path"):
            return True
    return False


class _PathReader:
    """Works out one expression of `os.path` and `pathlib`, without running it."""

    def __init__(self, variables: Mapping[str, ast.expr], working_folder: Path) -> None:
        self._variables = variables
        self._working_folder = working_folder
        self._steps = 0

    def read(self, node: ast.expr) -> str:
        """Returns the path, or raises `LookupError` if only running the script would tell it."""
        self._steps += 1
        if self._steps > _MAX_STEPS:  # A variable may be defined by itself.
            raise LookupError
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name):
                return self.read(self._variables[name])
            case ast.Attribute(_, "pardir" | "curdir" | "sep" as name):
                return str(getattr(os, name))
            case ast.Attribute(path, "parent"):
                return str(Path(self.read(path)).parent)
            case ast.Subscript(ast.Attribute(path, "parents"), ast.Constant(int(index))):
                return str(Path(self.read(path)).parents[index])
            case ast.Subscript(owner, ast.Constant(0)) if _is_search_path(owner):
                return str(self._working_folder)
            case ast.BinOp(left, ast.Div(), right):
                return str(Path(self.read(left), self.read(right)))
            case ast.BinOp(left, ast.Add(), right):
                return self.read(left) + self.read(right)
            case ast.JoinedStr(parts):
                return "".join(map(self.read, parts))
            case ast.FormattedValue(value):
                return self.read(value)
            case ast.Call(ast.Attribute(path, "joinpath" as name), arguments):
                return self._call(name, [path, *arguments])
            case ast.Call(ast.Attribute(path, "absolute" | "as_posix" | "resolve" as name)):
                return self._call(name, [path])
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments):
                return self._call(name, arguments)
        raise LookupError

    def _call(self, name: str, arguments: list[ast.expr]) -> str:
        path = Path(*map(self.read, arguments))
        if name in _MAKE_A_PATH_ABSOLUTE or name in ("cwd", "getcwd"):
            return os.path.normpath(self._working_folder / path)
        if name in _KEEP_A_PATH or name in _JOIN_PATHS:
            return str(path)
        if name == "dirname":
            return str(path.parent)
        raise LookupError
