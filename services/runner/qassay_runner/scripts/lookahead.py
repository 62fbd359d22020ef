"""Predicts from a script's text whether it may still reach a training."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from types import FrameType

from qassay_runner.scripts.data_flow import name_of
from qassay_runner.scripts.text import COST_GLOBAL

_TRAINING_CALLS = frozenset(
    """
    minimize minimize_scalar basinhopping differential_evolution dual_annealing shgo brute fmin
    fmin_bfgs fmin_cg fmin_cobyla fmin_l_bfgs_b fmin_powell fmin_slsqp step step_and_cost grad
    value_and_grad jacobian backward fit solve compute_minimum_eigenvalue compute_eigenvalues
    """.split()  # noqa: SIM905
)
_CLASSICAL_OWNERS = ("linalg", "sympy", "plt")
_MODULE = "<module>"

_Scope = tuple[str, str]
"""A file's name, and a function's."""


class Lookahead:
    """The calls in the user's files. One may train if, by name, it leads to an optimizer."""

    def __init__(self) -> None:
        self._calls: defaultdict[_Scope, list[tuple[int, str]]] = defaultdict(list)
        # For each name, the names whose calls lead to a call of it.
        self._callers: defaultdict[str, set[str]] = defaultdict(set)
        self._lines: dict[_Scope, list[int]] = {}
        self._training: set[str] | None = None

    def add(self, filename: str, scope: str, node: ast.AST) -> None:
        """Records one node of a file. `scope` names the function or class around it."""
        self._training = None
        if isinstance(node, ast.Call) and (name := _callee(node)):
            self._calls[filename, scope].append((node.lineno, name))
            self._callers[name].update((scope, f".{scope}"))
        elif isinstance(node, ast.Name) and node.id == COST_GLOBAL:
            self._calls[filename, scope].append((node.lineno, COST_GLOBAL))
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Call | ast.Lambda):
            # As in `gradient = jax.jit(jax.grad(cost))`, or `step = jax.jit(update)`.
            made = {target.id for target in node.targets if isinstance(target, ast.Name)}
            call = node.value if isinstance(node.value, ast.Call) else node.value.body
            for inner in (call, *call.args) if isinstance(call, ast.Call) else ():
                self._callers[_callee(inner)].update(made)
        elif isinstance(node, ast.alias) and node.asname:
            self._callers[node.name].add(node.asname)
        elif isinstance(node, ast.ClassDef):
            self._callers["__init__"].add(node.name)

    def may_train(self, frames: Iterable[FrameType], after: int = 0) -> bool:
        """Returns whether a line past the running one may train, in any of these frames.

        Args:
            frames: Innermost first.
            after: In the first frame, only lines past this one count.
        """
        for frame in frames:
            lines = self.lines(frame.f_code.co_filename, frame.f_code.co_name)
            if lines and lines[-1] > max(frame.f_lineno or 0, after):
                return True
            after = 0
        return False

    def lines(self, filename: str, scope: str = _MODULE) -> list[int]:
        """Returns the lines of a function, or of a file's top level, that may train, in order."""
        training = self._training_names()
        if (filename, scope) not in self._lines:
            lines = {line for line, name in self._calls[filename, scope] if name in training}
            self._lines[filename, scope] = sorted(lines)
        return self._lines[filename, scope]

    def trains(self, call: ast.Call) -> bool:
        """Returns whether one call may train, as `grad(cost)(weights)` does too."""
        inner = call.func if isinstance(call.func, ast.Call) else call
        return _callee(inner) in self._training_names()

    def _training_names(self) -> set[str]:
        if self._training is None:
            pending = [COST_GLOBAL, *_TRAINING_CALLS, *(f".{name}" for name in _TRAINING_CALLS)]
            found = set(pending)
            while pending:
                callers = self._callers[pending.pop()] - found
                pending += callers
                found |= callers
            self._training, self._lines = found, {}
        return self._training


def _callee(node: ast.AST) -> str:
    """Returns the name of a call or of a function, after a dot if it is an attribute."""
    function = node.func if isinstance(node, ast.Call) else node
    if isinstance(function, ast.Attribute):
        owner = getattr(function.value, "attr", getattr(function.value, "id", ""))
        if owner in _CLASSICAL_OWNERS:
            return ""
    return name_of(function)
