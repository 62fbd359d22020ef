"""Finds a loss that a hand-written training loop makes inline, where no function holds it."""

import ast
from enum import IntEnum

from qassay_frontends.syntax_trees import spans
from qassay_runner.problems.trainings import Training
from qassay_runner.scripts import text
from qassay_runner.scripts.flows import downstream, flows_in, name_of, names_in

_BENDING = frozenset({"abs", ".abs", ".fabs", ".square", ".power", "pow", ".norm"})
_LOGARITHMS = frozenset({".log", ".log2", ".log10", "log"})


class _Kind(IntEnum):
    """What a number is, in relation to the readout."""

    OTHER = 0
    VALUE = 1
    RESIDUAL = 2  # It is the readout less a target.
    SLOPE = 3  # It is a derivative, or the difference of two readouts.
    LOSS = 4


def hand_loss_line(code: str, training: Training) -> int | None:
    """Returns the line on which a loop moves the weights by a loss of what was read as the cost."""
    tree = text.parse_script(code, "script")
    for loop in ast.walk(tree) if tree else ():
        is_around = isinstance(loop, ast.For | ast.While) and any(
            spans(loop, line) for line in training.place.stack
        )
        if is_around and (line := _Loop(loop, training).loss_line()):
            return line
    return None


class _Loop:
    def __init__(self, loop: ast.AST, training: Training) -> None:
        self._flows = list(flows_in([loop]))
        calls = [node for node in ast.walk(loop) if isinstance(node, ast.Call)]
        named = [call for call in calls if name_of(call.func).lstrip(".") == training.name != ""]
        self._readouts = named or [call for call in calls if spans(call, training.place.line)]
        self._kinds: dict[str, _Kind] = {}

    def loss_line(self) -> int | None:
        weights = names_in(*(argument for call in self._readouts for argument in call.args))
        # The first pass finds what a turn hands to the next, such as the previous energy.
        for is_last in (False, True):
            for flow in self._flows:
                kind = self._kind(flow.value)
                is_loss = is_last and kind is _Kind.LOSS
                if is_loss and weights & downstream(flow.targets, self._flows):
                    return flow.value.lineno
                is_plain = kind is not _Kind.LOSS and not flow.targets & weights
                self._kinds |= dict.fromkeys(flow.targets, kind if is_plain else _Kind.OTHER)
        return None

    def _kind(self, node: ast.AST) -> _Kind:
        kinds = [self._kind(child) for child in ast.iter_child_nodes(node)]
        most = max([self._kinds.get(name_of(node), _Kind.OTHER), *kinds])
        if most is _Kind.LOSS:
            return most
        if isinstance(node, ast.BinOp):
            return _combined(kinds[0], node.op, kinds[2])
        if not isinstance(node, ast.Call):
            return most
        name = name_of(node.func)
        if name in _BENDING and most is _Kind.RESIDUAL:
            return _Kind.LOSS
        if name in _LOGARITHMS and most in (_Kind.VALUE, _Kind.RESIDUAL):
            return _Kind.LOSS
        if any("grad" in word or "jac" in word for word in names_in(node.func)):
            return _Kind.SLOPE
        return max(most, _Kind.VALUE) if node in self._readouts else most


def _combined(left: _Kind, operator: ast.operator, right: _Kind) -> _Kind:
    least, most = sorted((left, right))
    if isinstance(operator, ast.Sub) and most in (_Kind.VALUE, _Kind.RESIDUAL):
        return _Kind.SLOPE if least else _Kind.RESIDUAL
    is_square = isinstance(operator, ast.Pow) and left is _Kind.RESIDUAL
    is_product = isinstance(operator, ast.Mult | ast.MatMult) and least is _Kind.RESIDUAL
    return _Kind.LOSS if is_square or is_product else most
