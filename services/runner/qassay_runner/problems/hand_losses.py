"""Detects a nonlinear loss that a hand-written training loop computes inline."""

import ast
from enum import IntEnum

from qassay_frontends.syntax_trees import spans
from qassay_runner.problems.trainings import SeenTraining
from qassay_runner.scripts import text
from qassay_runner.scripts.data_flow import downstream, flows_in, name_of, names_in

_NONLINEAR = frozenset({"abs", ".abs", ".fabs", ".square", ".power", "pow", ".norm"})
_LOGARITHMS = frozenset({".log", ".log2", ".log10", "log"})


class _Role(IntEnum):
    """What a number is, in relation to the readout."""

    OTHER = 0
    VALUE = 1
    RESIDUAL = 2  # It is the readout less a target.
    SLOPE = 3  # It is a derivative, or the difference of two readouts.
    LOSS = 4


def hand_loss_line(code: str, training: SeenTraining) -> int | None:
    """Returns the line of such a loss of the training's cost, if it moves the weights."""
    tree = text.parse_script(code, "script")
    for loop in ast.walk(tree) if tree else ():
        is_around = isinstance(loop, ast.For | ast.While) and any(
            spans(loop, line) for line in training.place.stack
        )
        if is_around and (line := _TrainingLoop(loop, training).loss_line()):
            return line
    return None


class _TrainingLoop:
    def __init__(self, loop: ast.AST, training: SeenTraining) -> None:
        self._flows = list(flows_in([loop]))
        calls = [node for node in ast.walk(loop) if isinstance(node, ast.Call)]
        named = [call for call in calls if name_of(call.func).lstrip(".") == training.name != ""]
        self._readouts = named or [call for call in calls if spans(call, training.place.line)]
        self._kinds: dict[str, _Role] = {}

    def loss_line(self) -> int | None:
        weights = names_in(*(argument for call in self._readouts for argument in call.args))
        # The first pass finds what a turn hands to the next, such as the previous energy.
        for is_last in (False, True):
            for flow in self._flows:
                kind = self._kind(flow.value)
                is_loss = is_last and kind is _Role.LOSS
                if is_loss and weights & downstream(flow.targets, self._flows):
                    return flow.value.lineno
                is_plain = kind is not _Role.LOSS and not flow.targets & weights
                self._kinds |= dict.fromkeys(flow.targets, kind if is_plain else _Role.OTHER)
        return None

    def _kind(self, node: ast.AST) -> _Role:
        kinds = [self._kind(child) for child in ast.iter_child_nodes(node)]
        most = max([self._kinds.get(name_of(node), _Role.OTHER), *kinds])
        if most is _Role.LOSS:
            return most
        if isinstance(node, ast.BinOp):
            return _combined(kinds[0], node.op, kinds[2])
        if not isinstance(node, ast.Call):
            return most
        name = name_of(node.func)
        if name in _NONLINEAR and most is _Role.RESIDUAL:
            return _Role.LOSS
        if name in _LOGARITHMS and most in (_Role.VALUE, _Role.RESIDUAL):
            return _Role.LOSS
        if any("grad" in word or "jac" in word for word in names_in(node.func)):
            return _Role.SLOPE
        return max(most, _Role.VALUE) if node in self._readouts else most


def _combined(left: _Role, operator: ast.operator, right: _Role) -> _Role:
    least, most = sorted((left, right))
    if isinstance(operator, ast.Sub) and most in (_Role.VALUE, _Role.RESIDUAL):
        return _Role.SLOPE if least else _Role.RESIDUAL
    is_square = isinstance(operator, ast.Pow) and left is _Role.RESIDUAL
    is_product = isinstance(operator, ast.Mult | ast.MatMult) and least is _Role.RESIDUAL
    return _Role.LOSS if is_square or is_product else most
