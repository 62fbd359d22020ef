"""Rewrites a script so that its loops can be cut short, and a failed plot cannot stop it."""

import ast
import copy
import re
from typing import Any

from qassay_frontends.syntax_trees import DEFINITIONS
from qassay_runner.scripts.control_flow import ControlFlow

LOOP = "__qassay_loop__"
"""The builtin that takes a loop's items and its last line, and yields those to go through."""
TEST = "__qassay_test__"
"""The builtin that takes the value of a test outside any loop, and returns the one to act on."""
IGNORE = "__qassay_excuse__"
"""The builtin that says whether the exception being handled may be passed over."""

_SHOWING = re.compile(r"print|display|plot|draw|show|savefig|^(plt|sns|fig|ax|axs|axes)$", re.I)
_ENDLESS = ast.parse("__import__('itertools').count()", mode="eval").body
_GUARD = ast.parse(f"try: pass\nexcept Exception:\n    if not {IGNORE}(): raise").body[0]
_EXIT = ast.parse("while True:\n    if not True: break").body[0].body[0]  # type: ignore[attr-defined]


def instrument(
    tree: ast.Module, filename: str, control_flow: ControlFlow, *, uses_numba: bool
) -> ast.Module:
    """Changes a tree in place, keeping its lines, and records its nodes in `control_flow`.

    Args:
        uses_numba: Whether functions must be left alone, since numba may compile them.
    """
    pending: list[tuple[ast.AST, str]] = [(tree, "<module>")]
    changes: list[tuple[list[Any], int, ast.stmt]] = []
    tests: list[ast.If | ast.Assert] = []
    while pending:
        node, scope = pending.pop()
        control_flow.add(filename, scope, node)
        if isinstance(node, ast.Module) or (isinstance(node, ast.FunctionDef) and not uses_numba):
            tests += control_flow.add_tests(filename, node.body)
        inner = node.name if isinstance(node, DEFINITIONS) else scope
        may_change = inner == "<module>" or not uses_numba
        for _, value in ast.iter_fields(node):
            if isinstance(value, ast.AST):
                pending.append((value, inner))
            elif isinstance(value, list):
                for place, child in enumerate(value):
                    if isinstance(child, ast.AST):
                        pending.append((child, inner))
                    if isinstance(child, ast.While | ast.Expr) and may_change:
                        changes.append((value, place, child))
        if may_change and isinstance(node, ast.For):
            node.iter = _passed_to(LOOP, node.iter, node.end_lineno)
        elif may_change and isinstance(node, ast.comprehension) and not node.is_async:
            node.iter = _passed_to(LOOP, node.iter, node.iter.end_lineno)
    for test in tests:
        test.test = _passed_to(TEST, test.test)
    for block, place, statement in changes:
        if isinstance(statement, ast.While) and not statement.orelse:
            block[place] = _as_for(statement)
        elif isinstance(statement, ast.Expr) and _is_showing(statement.value):
            block[place] = _guarded(statement)
    return tree


def _is_showing(node: ast.expr) -> bool:
    """Returns whether an expression is a call that only prints or draws, to judge by its name."""
    if not isinstance(node, ast.Call):
        return False
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute) and _SHOWING.search(node.attr):
            return True
        node = node.func if isinstance(node, ast.Call) else node.value
    return isinstance(node, ast.Name) and bool(_SHOWING.search(node.id))


def _placed(template: Any, like: ast.AST) -> Any:
    """Returns a copy of a tree, all of it at the start of another node."""
    placed = copy.deepcopy(template)
    for node in ast.walk(placed):
        ast.copy_location(node, like)
    return placed


def _passed_to(builtin: str, value: ast.expr, *lines: int | None) -> ast.expr:
    more: list[ast.expr] = [ast.Constant(line) for line in lines]
    call: ast.Call = _placed(ast.Call(ast.Name(builtin, ast.Load()), more, []), value)
    call.args.insert(0, value)
    return call


def _as_for(loop: ast.While) -> ast.For:
    leave = _placed(_EXIT, loop.test)
    leave.test.operand = loop.test
    turn = _placed(ast.Name("__qassay_turn__", ast.Store()), loop.test)
    turns = _passed_to(LOOP, _placed(_ENDLESS, loop.test), loop.end_lineno)
    return ast.copy_location(ast.For(turn, turns, [leave, *loop.body], []), loop)


def _guarded(statement: ast.Expr) -> ast.Try:
    guard: ast.Try = _placed(_GUARD, statement)
    guard.body = [statement]
    return guard
