"""Finds, from a script's assignments, which variables take their values from which."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qassay_frontends.syntax_trees import DEFINITIONS


class DataFlow(NamedTuple):
    """One assignment.

    Attributes:
        targets: The names that it sets, writes into or appends to.
        value: What it gives them. That of `x += y` is `x + y`.
        deciders: The names in the conditions of the `if`s around it.
    """

    targets: frozenset[str]
    value: ast.expr
    deciders: frozenset[str]


def flows_in(
    block: Iterable[ast.AST], deciders: frozenset[str] = frozenset()
) -> Iterator[DataFlow]:
    """Yields the assignments of some statements in order, but not those of their functions."""
    for node in block:
        match node:
            case ast.Assign(targets, value):
                yield DataFlow(_written(targets), value, deciders)
            case ast.AnnAssign(target, _, ast.expr() as value):
                yield DataFlow(_written([target]), value, deciders)
            case ast.AugAssign(target, operator, value):
                whole = ast.copy_location(ast.BinOp(target, operator, value), node)
                yield DataFlow(_written([target]), whole, deciders)
            case ast.Expr(ast.Call(ast.Attribute(target, "append" | "extend"), [value])):
                yield DataFlow(_written([target]), value, deciders)
            case ast.If(test, body, orelse):
                yield from flows_in([*body, *orelse], deciders | names_in(test))
            case ast.stmt() | ast.ExceptHandler() if not isinstance(node, DEFINITIONS):
                yield from flows_in(ast.iter_child_nodes(node), deciders)


def names_in(*nodes: ast.AST) -> frozenset[str]:
    """Returns the variables that are named, and the attributes, each after a dot."""
    named = (inner for node in nodes for inner in ast.walk(node))
    return frozenset(filter(None, map(name_of, named)))


def name_of(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f".{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def downstream(names: Iterable[str], flows: Sequence[DataFlow]) -> set[str]:
    """Returns these names, and all whose values they reach or decide."""
    reached, pending = set(names), [(f.targets, names_in(f.value) | f.deciders) for f in flows]
    while (
        new := {n for targets, sources in pending if sources & reached for n in targets} - reached
    ):
        reached |= new
    return reached


def _written(targets: Iterable[ast.expr]) -> frozenset[str]:
    found: set[str] = set()
    for target in targets:
        match target:
            case ast.Tuple(items) | ast.List(items):
                found |= _written(items)
            case ast.Subscript(whole) | ast.Starred(whole):
                found |= _written([whole])
            case _:
                found.add(name_of(target))
    return frozenset(found - {""})
