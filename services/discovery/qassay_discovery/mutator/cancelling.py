"""Deletes the pairs of a program's statements that add a gate and then its inverse."""

import ast
import itertools
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from qassay_discovery.inverse_pairs import inverse_pairs

_INVERSES = {"s": "sdg", "t": "tdg", "sx": "sxdg"}
_INVERSES |= {inverse: name for name, inverse in _INVERSES.items()}
_OWN_INVERSES = "h x y z cx cnot cy cz ch ecr swap ccx ccz toffoli cswap fredkin"
_INVERSES |= {name: name for name in _OWN_INVERSES.split()}
_SYMMETRIC = ("cz", "ccz", "swap")


class _GateStatement(NamedTuple):
    """A call such as `qc.cx(0, 1)`, or `circuit.append(cirq.CNOT(a, b))`."""

    node: ast.stmt
    owner: str
    name: str
    arguments: list[str]

    def meets(self, other: "_GateStatement") -> bool:
        return not {*self.arguments}.isdisjoint(other.arguments)

    def undoes(self, other: "_GateStatement") -> bool:
        order = sorted if self.name in _SYMMETRIC else list
        same_place = self.owner == other.owner and order(self.arguments) == order(other.arguments)
        return same_place and _INVERSES.get(self.name) == other.name


def without_inverse_pairs(source: bytes, region: range) -> tuple[bytes, list[str]]:
    """Returns a program that parses without such pairs in some lines, and words for each pair.

    Only gates with other arguments may stand between a pair. That is judged from the text, so the
    result is a guess for an evaluator to judge, like any other mutant.
    """
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(source.decode())
    lines, doomed, words = source.splitlines(keepends=True), [], []
    for node in ast.walk(module):
        for _, block in ast.iter_fields(node):
            if isinstance(block, list) and block and isinstance(block[0], ast.stmt):
                pairs = list(_pairs(block, region))
                words += [f"lines {a.lineno} and {b.lineno}: cancelled" for a, b in pairs]
                is_emptied = 2 * len(pairs) == len(block)
                doomed += [(s, is_emptied and s is block[0]) for pair in pairs for s in pair]
    doomed.sort(key=lambda item: (item[0].lineno, item[0].col_offset), reverse=True)
    for statement, is_needed in doomed:
        first, last = statement.lineno - 1, (statement.end_lineno or statement.lineno) - 1
        before, after = (
            lines[first][: statement.col_offset],
            lines[last][statement.end_col_offset :],
        )
        is_alone = not before.strip() and after.strip()[:1] in (b"", b"#")
        lines[first : last + 1] = [] if is_alone and not is_needed else [before + b"pass" + after]
    return b"".join(lines), words


def _pairs(block: list[ast.stmt], region: range) -> Iterator[tuple[ast.stmt, ast.stmt]]:
    """Yields the pairs within each run of gate statements. Any other statement ends a run."""
    gates = (
        _read(node) if node.lineno in region and node.end_lineno in region else None
        for node in block
    )
    for _, group in itertools.groupby(gates, bool):
        run = [gate for gate in group if gate]
        for first, second in inverse_pairs(run, _GateStatement.meets, _GateStatement.undoes):
            yield run[first].node, run[second].node


def _read(node: ast.stmt) -> _GateStatement | None:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(owner, "append"), [ast.Call() as call])):
            pass
        case ast.AugAssign(owner, ast.Add(), ast.Call() as call):
            pass
        case ast.Expr(ast.Call(ast.Attribute(owner)) as call):
            pass
        case _:
            return None
    match call.func:
        case ast.Attribute(ast.Attribute(_, name), "on") | ast.Attribute(_, name) | ast.Name(name):
            try:
                arguments = list(map(ast.unparse, [*call.args, *call.keywords]))
                return _GateStatement(node, ast.unparse(owner), name.lower(), arguments)
            except RecursionError:
                pass
    return None
