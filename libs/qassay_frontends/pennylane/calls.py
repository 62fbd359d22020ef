"""Remembers how the script called each QNode, and which line queued each operation."""

import functools
import inspect
import traceback
from collections.abc import Mapping
from typing import Any

import pennylane as qml

from qassay_engine.errors import QassayError
from qassay_frontends.hooks import Function
from qassay_frontends.lines import current_line
from qassay_frontends.pennylane.arguments import QNodeCalls
from qassay_frontends.pennylane.tracing import LINE, read_qnode
from qassay_frontends.readings import CircuitReading
from qassay_frontends.refusals import at_line

_CALLS = "_qassay_calls"
_script_path = ""


def track_script(path: str) -> None:
    """Attributes operations from now on to lines of the code compiled under this file name."""
    global _script_path
    _install_hooks()
    _script_path = path


def read_in_script(qnode: Any, calls: QNodeCalls) -> CircuitReading:
    """Reads a QNode, and puts any error at the innermost line of the script that caused it."""
    try:
        return read_qnode(qnode, calls)
    except QassayError as error:
        frames = traceback.walk_tb((error.__cause__ or error).__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == _script_path]
        raise at_line(error, lines[-1] if lines else None) from None


def own_function(qnode: Any) -> Function:
    """Returns a QNode's quantum function, in a form whose calls are not remembered."""
    calls: QNodeCalls | None = getattr(qnode.func, _CALLS, None)
    is_ours = calls and getattr(qnode.func, "__wrapped__", None) is calls.function
    return calls.function if calls and is_ours else qnode.func


def calls_of(qnode: Any, namespace: Mapping[str, Any]) -> QNodeCalls:
    """Returns the script's own calls, or else one with the globals that its arguments name."""
    calls: QNodeCalls = getattr(qnode.func, _CALLS, None) or QNodeCalls(qnode.func)
    if calls.last:
        return calls
    given = {}
    for name, formal in calls.signature.parameters.items():
        value: Any = namespace.get(name)
        # Every script has a dict called `params`, which holds weights only if it put them there.
        is_params = name == "params" and type(value) is dict
        is_ours = is_params and not any(hasattr(item, "shape") for item in value.values())
        if formal.kind in (formal.VAR_POSITIONAL, formal.VAR_KEYWORD):
            continue
        if name in namespace and not is_ours:
            given[name] = value
        elif formal.default is formal.empty:
            shown = getattr(qnode, "__name__", "circuit")
            raise QassayError(
                "no_circuit",
                f"The script never calls the QNode {shown:.80} and has no global '{name:.80}', so "
                f"its arguments' shapes are unknown. Call it once, as in {shown:.80}({name:.80}).",
            )
    calls = QNodeCalls(calls.function)
    bound = inspect.BoundArguments(calls.signature, given)
    calls.record(*bound.args, **bound.kwargs)
    return calls


@functools.cache
def _install_hooks() -> None:
    create, append = qml.QNode.__init__, qml.queuing.AnnotatedQueue.append

    @functools.wraps(create)
    def create_watched(self: Any, func: Function, *args: Any, **kwargs: Any) -> None:
        create(self, func, *args, **kwargs)
        # Drawing, `specs` and transforms reach the function without calling the QNode.
        self.func = _watched(func)

    @functools.wraps(append)
    def append_with_line(self: Any, item: Any, **kwargs: Any) -> None:
        append(self, item, **kwargs)
        if isinstance(item, qml.operation.Operator) and (line := current_line(_script_path)):
            setattr(item, LINE, line)

    qml.QNode.__init__ = create_watched
    qml.queuing.AnnotatedQueue.append = append_with_line


def _watched(function: Function) -> Function:
    calls = QNodeCalls(function)

    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        calls.record(*args, **kwargs)
        return result

    setattr(watched, _CALLS, calls)
    return watched
