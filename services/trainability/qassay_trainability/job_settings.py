"""A job's settings and analyses, after defaults and clamps."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import Message

from qassay.v1 import gradients_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay_engine.errors import QassayError

_MAX_NAME_LENGTH = 64


def resolve_settings(given: pb.Settings) -> pb.Settings:
    """Returns settings with every field set and in range.

    Raises:
        QassayError: `invalid_request` for a choice or name that cannot be clamped.
    """
    scaling = pb.ScalingSettings(
        qubit_counts=_sizes(given.scaling.qubit_counts or range(2, 7), 2, 1024)[:12],
        layer_counts=_sizes(given.scaling.layer_counts or [4], 1, 64)[:4],
        qubit_param=_name(given.scaling, "qubit_param", "n_qubits"),
        layer_param=_name(given.scaling, "layer_param", "n_layers"),
    )
    if scaling.qubit_param == scaling.layer_param:
        raise QassayError(
            "invalid_request", "`scaling.qubit_param` and `scaling.layer_param` must differ."
        )
    return pb.Settings(
        sample_count=_number(given, "sample_count", 200, 16, 4096),
        seed=max(given.seed, 0),
        init=_choice(given, "init", gradients_pb2.INIT_UNIFORM),
        method=_choice(given, "method", gradients_pb2.METHOD_AUTO),
        backend=_choice(given, "backend", pb.BACKEND_AUTO),
        scaling=scaling,
        expressibility=pb.ExpressibilitySettings(
            pair_count=_number(given.expressibility, "pair_count", 2000, 100, 20_000),
            bin_count=_number(given.expressibility, "bin_count", 75, 10, 200),
        ),
        entanglement=pb.EntanglementSettings(
            sample_count=_number(given.entanglement, "sample_count", 1000, 16, 20_000)
        ),
        landscape=pb.LandscapeSettings(
            resolution=_number(given.landscape, "resolution", 41, 11, 81),
            span=_number(given.landscape, "span", math.pi, 0.1, 4 * math.pi),
        ),
        lie=pb.LieSettings(
            max_dimension=_number(given.lie, "max_dimension", 4096, 1, 16_384),
            time_budget_seconds=_number(given.lie, "time_budget_seconds", 10, 0.5, 120),
        ),
    )


def clamp_warnings(given: Message, resolved: Message) -> Iterator[str]:
    """Yields a sentence for each setting that was changed to bring it within range."""
    for field, value in given.ListFields():
        used = getattr(resolved, field.name)
        name = field.json_name if field.json_name.islower() else field.name
        if field.message_type:
            yield from clamp_warnings(value, used)
        elif set(value) != set(used) if field.is_repeated else value != used:
            yield f"The setting {name} is outside its range, so {used} was used."


def resolve_analyses(given: Sequence[pb.Analysis.ValueType]) -> list[pb.Analysis.ValueType]:
    """Returns the analyses to run, once each and in order."""
    known = [analysis for analysis in pb.Analysis.values() if analysis]
    if unknown := set(given).difference(known):
        raise QassayError("unknown_analysis", f"There is no analysis number {min(unknown)}.")
    return sorted(set(given) or set(known) - {pb.ANALYSIS_TRAINING})


def enum_name(enum: Any, value: int) -> Any:
    """Returns a value's name as the protocol and the engine write it, such as `uniform`."""
    return enum.Name(value).removeprefix(enum.Name(0).removesuffix("UNSPECIFIED")).lower()


def enum_value(enum: Any, name: str) -> Any:
    """The inverse of `enum_name`."""
    return enum.Value(enum.Name(0).removesuffix("UNSPECIFIED") + name.upper())


def _number(message: Message, field: str, default: float, low: float, high: float) -> Any:
    value = getattr(message, field) if message.HasField(field) else default
    if math.isnan(value):
        raise QassayError("invalid_request", f"The setting `{field}` must be a number.")
    return min(max(value, low), high)


def _sizes(sizes: Sequence[int], low: int, high: int) -> list[int]:
    return sorted({min(max(size, low), high) for size in sizes})


def _choice(message: Message, field: str, default: int) -> Any:
    value, enum = getattr(message, field), message.DESCRIPTOR.fields_by_name[field].enum_type
    if enum is None or value not in enum.values_by_number:
        raise QassayError("invalid_request", f"The setting `{field}` has no choice number {value}.")
    return value or default


def _name(message: Message, field: str, default: str) -> str:
    name: str = getattr(message, field) if message.HasField(field) else default
    if not name.isidentifier() or len(name) > _MAX_NAME_LENGTH:
        raise QassayError(
            "invalid_request",
            f"`scaling.{field}` must be an identifier of at most {_MAX_NAME_LENGTH} characters.",
        )
    return name
