"""Parses and compiles a script, and lists what its text imports, defines and reads."""

import ast
import contextlib
import re
from collections.abc import Iterator
from types import CodeType

from qassay_engine.errors import QassayError

COST_GLOBAL = "nuclei_observable"
"""The global in which a script may declare its cost."""


def parse_script(code: str, path: str) -> ast.Module | None:
    """Returns a script's tree, or None if it has a fault or is nested too deeply for one."""
    try:
        return ast.parse(code, path)
    except (SyntaxError, ValueError, RecursionError):
        return None


def compile_script(code: str, path: str, tree: ast.Module | None = None) -> CodeType:
    """Compiles a script, from a changed tree if one is given.

    Raises:
        QassayError: `compile_error`, with the line at fault.
    """
    try:
        with contextlib.suppress(RecursionError):  # Python compiles longer sums as text.
            return compile(tree or code, path, "exec", dont_inherit=True)
        return compile(code, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        where = f"Line {error.lineno}: " if error.lineno else ""
        message = f"{where}{type(error).__name__}: {error.msg:.500}"
        if re.search(r"^OPENQASM\s", code, re.MULTILINE) and "import " not in code:
            message += ". OpenQASM can be analysed and linted, but not run as Python."
        elif (error.text or "").lstrip().startswith(("%", "!")):
            message += ". Remove notebook commands, which start with % or !."
        raise QassayError("compile_error", message, error.lineno or None) from None
    except (ValueError, RecursionError) as error:
        raise QassayError("compile_error", f"Python cannot compile the script: {error}") from None


def sweepable_params(code: str) -> list[str]:
    """Returns the distinct literals in `params.get("x")` and `params["x"]`, in reading order.

    Examples:
        >>> sweepable_params('n = params.get("n", params["m"]); params["out"] = params[0]')
        ['n', 'm']
    """
    keys = []
    for node in _nodes(code) if "params" in code else ():
        match node:
            case ast.Subscript(ast.Name("params"), ast.Constant(str(key)), ast.Load()) | ast.Call(
                ast.Attribute(ast.Name("params"), "get"), [ast.Constant(str(key)), *_]
            ):
                keys.append((node.lineno, node.col_offset, key))
    return list(dict.fromkeys(key for _, _, key in sorted(keys)))


def imported_packages(code: str) -> set[str]:
    """Returns the top-level names of what the script imports."""
    names: set[str] = set()
    for node in _nodes(code):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}


def unused_functions(code: str) -> list[str]:
    """Returns the top-level functions that the script defines and never mentions."""
    nodes = list(_nodes(code))
    mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
    defined = [n.name for n in nodes if isinstance(n, ast.FunctionDef) and n.col_offset == 0]
    return [name for name in defined if name not in mentioned]


def _nodes(code: str) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(code))
    except RecursionError:  # Python compiles longer sums than it turns into trees.
        return iter(())
