"""Small questions about Python's syntax trees, for the code that inspects users' scripts."""

import ast
import functools

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def variables_in(node: ast.AST, context: type[ast.Load | ast.Store]) -> set[str]:
    """Returns the variables that are read, or those that are assigned, anywhere in a node."""
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def spans(node: ast.stmt | ast.expr, line: int | None) -> bool:
    return node.lineno <= (line or 0) <= (node.end_lineno or 0)


@functools.lru_cache(maxsize=4)
def parsed_source(code: str) -> ast.Module:
    return ast.parse(code)
