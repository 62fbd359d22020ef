"""Makes a function of the statements that computed a loss, since PyTorch is handed none."""

import ast
import linecache
from collections.abc import Callable
from types import FrameType
from typing import Any

from qassay_engine.errors import QassayError
from qassay_frontends.syntax_trees import DEFINITIONS, parsed_source, spans, variables_in

_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)


def loss_function(
    frame: FrameType, is_computed: Callable[[Any], bool]
) -> tuple[str, Callable[[], Any]]:
    """Returns the text of `loss` in a running `loss.backward()`, and a function that redoes it.

    Args:
        frame: Where that call is being made.
        is_computed: Tells a value that depends on the weights from one that can be kept.

    Raises:
        QassayError: `unsupported_cost` if the loss was computed somewhere else.
    """
    filename = frame.f_code.co_filename
    variables = {**frame.f_globals, **frame.f_locals}
    *earlier, current = _leading_to(
        parsed_source("".join(linecache.getlines(filename))), frame.f_lineno
    )
    while not _backward_calls(current) and earlier and earlier[-1].end_lineno == frame.f_lineno:
        current = earlier.pop()  # The line has several statements.
    loss = next((call.value for call in _backward_calls(current)), None)

    def computed(node: ast.AST) -> set[str]:
        loops = (n.target for n in ast.walk(node) if isinstance(n, ast.For | ast.comprehension))
        counters = (variables_in(target, ast.Store) for target in loops)
        names = variables_in(node, ast.Load).difference(*counters)
        return {name for name in names if is_computed(variables.get(name))}

    needed, kept = computed(loss) if loss else set(), []
    assigned: set[str] = set()  # Inside a loop or a branch, which may need an earlier value too.
    for statement in reversed(earlier):
        if needed & _changed(statement):
            kept.append(statement)
            if isinstance(statement, _ASSIGNMENTS):
                needed -= variables_in(statement, ast.Store)
            else:
                needed |= {n for n in _changed(statement) if is_computed(variables.get(n))}
                inner = (node for node in ast.walk(statement) if isinstance(node, _ASSIGNMENTS))
                assigned.update(*(variables_in(node, ast.Store) for node in inner))
            needed |= computed(statement)
    if needed - assigned or not loss:
        raise QassayError(
            "unsupported_cost",
            "calls backward() on a loss that was computed in another function, which cannot be "
            "run again",
        )
    statements = compile(ast.Module(kept[::-1], []), filename, "exec")
    expression = compile(ast.Expression(loss), filename, "eval")

    def run() -> Any:
        namespace = dict(variables)
        exec(statements, namespace)
        return eval(expression, namespace)

    return ast.unparse(loss), run


def _backward_calls(statement: ast.stmt) -> list[ast.Attribute]:
    return [n for n in ast.walk(statement) if isinstance(n, ast.Attribute) and n.attr == "backward"]


def _leading_to(node: ast.AST, line: int) -> list[ast.stmt]:
    """Returns the simple statement at a line, after those that precede it in its function."""
    found: list[ast.stmt] = []
    for _, block in ast.iter_fields(node):
        for place, statement in enumerate(block if isinstance(block, list) else ()):
            if isinstance(statement, ast.stmt) and spans(statement, line):
                inner = _leading_to(statement, line) or [statement]
                scopes = (n for n in ast.walk(statement) if isinstance(n, DEFINITIONS))
                found = inner if any(spans(n, line) for n in scopes) else [*block[:place], *inner]
    return found


def _changed(statement: ast.stmt) -> set[str]:
    """Returns the names that a statement assigns, writes into or appends to."""
    if isinstance(statement, DEFINITIONS):
        return set()
    found = variables_in(statement, ast.Store)
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(ast.Name(name), _, ast.Store()):
                found.add(name)
            case ast.Attribute(ast.Name(name), "append" | "extend"):
                found.add(name)
    return found
