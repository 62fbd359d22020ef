"""Builds a job's circuits when the ansatz is a Python function of the width and depth."""

import contextlib
import functools
import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from qassay._calls.objects import SentCircuit, read_circuit_object
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError
from qassay_engine.errors import QassayError
from qassay_engine.formulas import depth_at
from qassay_frontends import circuit_framework
from qassay_wire.sizes import (
    USUAL_WIDTHS,
    asks_for_depths,
    extrapolated,
    ladder_for,
    names_a_depth,
    resolve_scaling,
    widths_for,
)
from qassay_wire.text import cut

_Size = tuple[int, int]

# The caller's function is not asked for a width that looks like taking more than these.
_MAX_SENT_BYTES = 1 << 20
_MAX_CALL_SECONDS = 10
_NEGLIGIBLE_SECONDS = 0.05


def is_size_function(ansatz: object) -> bool:
    """Returns whether this is a function that builds circuits. A QNode is a circuit itself."""
    inner = ansatz.func if isinstance(ansatz, functools.partial) else ansatz
    return callable(ansatz) and not circuit_framework(inner)


def function_name(function: object) -> str:
    """Returns a function's name, or "" for a lambda."""
    inner = function.func if isinstance(function, functools.partial) else function
    name = str(getattr(inner, "__name__", ""))
    return name if name.isidentifier() else ""


def has_default_width(function: Any) -> bool:
    with contextlib.suppress(TypeError, ValueError, StopIteration):
        return _has_whole_default(next(iter(inspect.signature(function).parameters.values())))
    return False


class SizeFunction:
    """A caller's function, and the sizes that a request's settings and `params` ask of it.

    Args:
        function: Takes the width first, and may take a depth.
        params: The width and the depth, under the settings' names or the function's own, and any
            other keyword arguments.
        observable: The text of the caller's observable, as far as it is known without a circuit.
        given: That observable as the caller gave it.

    Raises:
        QassayError: `invalid_request` if the function cannot be called in that way.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        settings: pb.Settings,
        params: Mapping[str, Any],
        observable: str,
        given: object,
    ) -> None:
        self._function, self._settings, self._given = function, settings, given
        self._built: dict[_Size, SentCircuit | QassayError] = {}
        scaling = pb.ScalingSettings()
        scaling.CopyFrom(settings.scaling)
        if not scaling.qubit_counts:
            scaling.qubit_counts.extend(widths_for(observable, USUAL_WIDTHS))
        self._scaling = resolve_scaling(scaling)
        self._ladder = ladder_for(observable)
        self._keywords = dict(params)
        width, self._depth = _size_parameters(function, params, self._scaling.layer_param)
        size = settings.size
        self._own_width = self._take(width, self._scaling.qubit_param, size.qubit_count)
        depth = size.layer_count
        if size.qubit_count and self._scaling.depth and not depth:
            depth = depth_at(self._scaling.depth, self._own_width)
        self._own_depth = self._take(self._depth, self._scaling.layer_param, depth)

    def main_circuit(self, *, at_any_size: bool) -> SentCircuit:
        """Returns the circuit for every analysis but scaling.

        That is at the size that the caller or the function's defaults give, or else at the
        study's widest that works. With `at_any_size`, the study's may stand in for the caller's.
        """
        widths = [self._own_width] if self._own_width else []
        if at_any_size or not widths:
            widths += reversed(self._scaling.qubit_counts)
        errors = []
        for width in widths:
            built = self._build((width, self._main_depth(width)))
            if isinstance(built, SentCircuit):
                return built
            errors.append(built)
        raise errors[0]

    def study(self) -> list[pb.SizedCircuit]:
        """Returns each size of the scaling study, with its circuit or its error."""
        depths = list(self._scaling.layer_counts)
        if not self._depth:
            depths = depths[:1]
        elif self._own_depth and not asks_for_depths(self._settings.scaling):
            depths = [self._own_depth]
        series = [None] if self._scaling.depth else depths
        return [sent for depth in series for sent in self._series(depth)]

    def _series(self, depth: int | None) -> Iterator[pb.SizedCircuit]:
        """Yields the sizes at one depth, or without one at the formula's.

        If the caller named no widths, the server chooses among all that are cheap to build.
        """
        is_chosen = not self._settings.scaling.qubit_counts
        byte_counts: dict[int, float] = {}
        seconds: dict[int, float] = {}
        for width in self._ladder if is_chosen else self._scaling.qubit_counts:
            if is_chosen and (
                extrapolated(byte_counts, width) > _MAX_SENT_BYTES
                or extrapolated(seconds, width) > _MAX_CALL_SECONDS
            ):
                return
            size = width, depth or depth_at(self._scaling.depth, width)
            sent = pb.SizedCircuit(qubit_count=width, layer_count=size[1] if self._depth else None)
            began = time.monotonic()
            if isinstance(built := self._build(size), SentCircuit):
                sent.circuit.CopyFrom(built.circuit)
                byte_counts[width] = sent.ByteSize()
            else:
                sent.error.CopyFrom(AnalysisError(code=built.code, message=built.message))
            seconds[width] = max(time.monotonic() - began, _NEGLIGIBLE_SECONDS)
            yield sent

    def _take(self, parameter: inspect.Parameter | None, usual_name: str, setting: int) -> int:
        """Returns the width or depth that was asked for, or 0, and drops it from the keywords."""
        if parameter is None:
            return 0
        default = parameter.default if _has_whole_default(parameter) else 0
        usual = self._keywords.pop(usual_name, None)
        value = self._keywords.pop(parameter.name, usual)
        if value is None:
            return int(setting or default)
        if not hasattr(value, "__index__") or value < 1:
            raise QassayError(
                "invalid_request",
                f"`params` gives {parameter.name} as {value!r:.40}. Give a whole number from 1.",
            )
        return int(value)

    def _main_depth(self, width: int) -> int:
        scaling = self._scaling
        return self._own_depth or (
            depth_at(scaling.depth, width) if scaling.depth else scaling.layer_counts[-1]
        )

    def _build(self, size: _Size) -> SentCircuit | QassayError:
        size = size if self._depth else (size[0], 0)
        if size not in self._built:
            try:
                self._built[size] = self._call(*size)
            except QassayError as error:
                self._built[size] = error
        return self._built[size]

    def _call(self, width: int, depth: int) -> SentCircuit:
        arguments, keywords = [width], dict(self._keywords)
        call = f"{function_name(self._function) or 'the function'} at width {width}"
        if self._depth:
            call += f" and depth {depth}"
            if self._depth.kind == self._depth.POSITIONAL_ONLY:
                arguments.append(depth)
            else:
                keywords[self._depth.name] = depth
        try:
            returned = self._function(*arguments, **keywords)
        except Exception as error:
            raised = cut(f"{type(error).__name__}: {error}", 500).encode(errors="replace").decode()
            raise QassayError("execution_error", f"Calling {call} raised {raised}") from error
        is_pair = isinstance(returned, tuple) and len(returned) == 2
        circuit, paired = returned if is_pair else (returned, None)
        if not circuit_framework(getattr(circuit, "func", None)) and not circuit_framework(circuit):
            raise QassayError(
                "no_circuit",
                f"Calling {call} gave a {type(circuit).__name__}. Return a circuit, or a pair of a "
                "circuit and its observable.",
            )
        sent = read_circuit_object(circuit, paired, self._given)
        sent.circuit.reading.call = call
        return sent


def _size_parameters(
    function: Callable[..., Any], params: Mapping[str, Any], depth_name: str
) -> tuple[inspect.Parameter, inspect.Parameter | None]:
    """Returns the parameters that take the width and, if any does, the depth."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    if not parameters or parameters[0].kind >= inspect.Parameter.KEYWORD_ONLY:
        raise QassayError(
            "invalid_request",
            "A function takes the width as its first argument, and may take the depth, as in "
            "`lambda n, layers: ...`. If it takes neither, call it and pass its circuit.",
        )
    width, *others = parameters
    others = [one for one in others if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    required = [one for one in others if one.default is one.empty]
    counts = [one for one in others if one in required or _has_whole_default(one)]
    candidates = [
        *(one for one in counts if one.name == depth_name),
        *(one for one in required if one.name not in params),
        *(one for one in counts if names_a_depth(one.name)),
    ]
    return width, next(iter(candidates), None)


def _has_whole_default(parameter: inspect.Parameter) -> bool:
    return type(parameter.default) is int and parameter.default > 0
