"""Finds a script's top-level constants, and sets them as if their lines had been edited."""

import ast
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from qassay_frontends.syntax_trees import DEFINITIONS
from qassay_runner.scripts.text import COST_GLOBAL

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_MAX_OPERAND = 1e100
_MAX_EXPONENT = 1024
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


def set_constants(tree: ast.Module, given: Mapping[str, Any]) -> dict[str, Any]:
    """Changes a script in place, and returns each constant's last value, or None if unknown.

    A constant is a name that is given a literal, or arithmetic on literals, outside every loop,
    function and class. Each such assignment is set, however many the name has. A counter, which a
    loop or a function updates, is no constant. A name that is computed from constants follows them,
    and counts as one only if it is given. So does a name that is read from `sys.argv` or `input`.
    """
    setter = _ConstantSetter(given, {COST_GLOBAL, *_counters(tree.body, is_repeated=False)})
    setter.visit(tree.body, is_certain=True)
    return setter.found


class _ConstantSetter:
    def __init__(self, given: Mapping[str, Any], excluded: set[str]) -> None:
        self._given = given
        self._excluded = excluded
        self._known: dict[str, Any] = {}
        self.found: dict[str, Any] = {}

    def visit(self, block: list[ast.stmt], is_certain: bool) -> None:
        statements = []
        for statement in block:
            statements.append(statement)
            for names, value in list(_assignments(statement)):
                for name, new in self._assign(names, value, is_certain).items():
                    if _reads_input(value) and statements[-1] is statement:
                        statements.pop()  # There is no input to read, so it must not be tried.
                    # A second assignment serves alike for tuples, chains and annotations.
                    added = ast.Assign([ast.Name(name, ast.Store())], _literal(new))
                    ast.copy_location(added, statement)
                    statements.append(ast.fix_missing_locations(added))
            if not isinstance(statement, _LOOPS + DEFINITIONS):
                for inner in _blocks(statement):
                    self.visit(inner, is_certain and _always_runs(statement, inner))
        block[:] = statements

    def _assign(self, names: list[str], node: ast.expr, is_certain: bool) -> dict[str, Any]:
        """Records the names that one expression is given to, and returns those to be set."""
        names = [name for name in names if name not in self._excluded and name[:2] != "__"]
        asked = [name for name in names if name in self._given]
        values = _value(node, {})
        is_literal = bool(values)
        if asked and not values and _reads_input(node):
            values = [self._given[asked[0]]]
        if not (values := values or _value(node, self._known)):
            for name in names:
                self._known.pop(name, None)
            return {}
        changes = {}
        for name in names:
            value = values[0]
            if asked:  # In `a = b = 4`, setting either sets both.
                given = self._given[name if name in asked else asked[0]]
                value = changes[name] = _like(value, given)
            if is_literal or asked:
                is_known = is_certain or self.found.get(name, value) == value
                self.found[name] = value if is_known else None
            self._known[name] = value
        return changes


def _reads_input(node: ast.expr) -> bool:
    """Returns whether an expression takes its value from the command line or the terminal."""
    names = (getattr(part, "attr", getattr(part, "id", "")) for part in ast.walk(node))
    return not {"argv", "input"}.isdisjoint(names)


def _assignments(statement: ast.stmt) -> Iterator[tuple[list[str], ast.expr]]:
    if isinstance(statement, ast.Assign):
        yield from _pairs(statement.targets, statement.value)
    elif isinstance(statement, ast.AnnAssign) and statement.value:
        yield from _pairs([statement.target], statement.value)


def _pairs(targets: list[ast.expr], value: ast.expr) -> Iterator[tuple[list[str], ast.expr]]:
    """Yields each part of an assignment's right side, with the names that it goes to."""
    if names := [target.id for target in targets if isinstance(target, ast.Name)]:
        yield names, value
    for target in targets:
        if (
            isinstance(target, ast.Tuple | ast.List)
            and isinstance(value, ast.Tuple | ast.List)
            and len(target.elts) == len(value.elts)
        ):
            for part, item in zip(target.elts, value.elts, strict=True):
                yield from _pairs([part], item)


def _blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    if not hasattr(statement, "body") and not isinstance(statement, ast.Match):
        return []
    clauses = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    own = [getattr(statement, field, []) for field in ("body", "orelse", "finalbody")]
    return own + [clause.body for clause in clauses]


def _always_runs(statement: ast.stmt, block: list[ast.stmt]) -> bool:
    match statement:
        case ast.With() | ast.Try() | ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])):
            return block is statement.body
    return False


def _counters(
    block: list[ast.stmt], is_repeated: bool, declared: set[str] | None = None
) -> Iterator[str]:
    """Yields the globals that are updated from their own values, by a loop or a function.

    Args:
        block: Statements.
        is_repeated: Whether they may run more than once.
        declared: Inside a function, the names that it has so far declared `global`.
    """
    for statement in block:
        if isinstance(statement, ast.Global) and declared is not None:
            declared.update(statement.names)
        elif is_repeated and declared != set():
            yield from (name for name in _updated(statement) if not declared or name in declared)
        is_definition = isinstance(statement, DEFINITIONS)
        repeats = is_repeated or is_definition or isinstance(statement, _LOOPS)
        for inner in _blocks(statement):
            yield from _counters(inner, repeats, set() if is_definition else declared)


def _updated(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
        yield statement.target.id
    for names, value in _assignments(statement):
        yield from (n.id for n in ast.walk(value) if isinstance(n, ast.Name) and n.id in names)


def _value(node: ast.expr, names: Mapping[str, Any]) -> list[Any]:
    """Returns a list of a simple expression's value, or an empty one if it is not simple."""
    try:
        return [_evaluate(node, names)]
    except (LookupError, ArithmeticError, TypeError, ValueError, RecursionError):
        return []


def _evaluate(node: ast.expr | None, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return names[name]
        case ast.Attribute(ast.Name(), "pi"):
            return math.pi
        # An empty container is there to be filled.
        case ast.List([_, *_] as items):
            return [_evaluate(item, names) for item in items]
        case ast.Tuple([_, *_] as items):
            return tuple(_evaluate(item, names) for item in items)
        case ast.Dict([_, *_] as keys, items):
            pairs = zip(keys, items, strict=True)
            return {_evaluate(key, names): _evaluate(item, names) for key, item in pairs}
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](_number(operand, names))
        case ast.BinOp(left, sign, right):
            limit = _MAX_EXPONENT if isinstance(sign, ast.Pow) else _MAX_OPERAND
            return _OPERATORS[type(sign)](_number(left, names), _number(right, names, limit))
        case ast.Call(ast.Name("int" | "float" as kind), [operand], []):
            return (int if kind == "int" else float)(_number(operand, names))
    raise LookupError


def _number(node: ast.expr, names: Mapping[str, Any], limit: float = _MAX_OPERAND) -> Any:
    """The limit keeps `9**9**9` from being worked out."""
    if abs(value := _evaluate(node, names)) > limit:
        raise OverflowError
    return value


def _like(old: Any, new: Any) -> Any:
    """Gives a value the type of the one it replaces, as `4.0` for an int or `4` for a list."""
    match old, new:
        case (bool(), _) | (_, bool()):
            return new
        case int(), float() if new.is_integer():
            return int(new)
        case (float(), int()) | (str(), int() | float()) | (list() | tuple(), list() | tuple()):
            return type(old)(new)
        case list() | tuple(), int() | float() | str():
            return type(old)([new])
    return new


def _literal(value: Any) -> ast.expr:
    if isinstance(value, dict):
        return ast.Dict(list(map(_literal, value)), list(map(_literal, value.values())))
    if isinstance(value, list | tuple):
        kind = ast.List if isinstance(value, list) else ast.Tuple
        return kind(list(map(_literal, value)), ast.Load())
    return ast.Constant(value)
