"""Checks a job's settings and its list of analyses, fills in defaults, and clamps numbers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import Message

from qassay.v1 import gradients_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.common_pb2 import Interval
from qassay_engine.errors import QassayError
from qassay_server.problems.script_claims import MAX_ANGLE
from qassay_trainability.analyses import all_analyses
from qassay_trainability.analysis_record import NumberSetting, ServedAnalysis, clamped
from qassay_wire.noise_settings import check_noise
from qassay_wire.scalars import enum_name, is_repeated
from qassay_wire.sizes import MAX_STUDY_DEPTH, MAX_STUDY_WIDTH

# Over less, a derivative's spread is lost in its rounding.
_MIN_SPREAD = 1e-6


def resolve_settings(given: pb.Settings) -> pb.Settings:
    """Returns settings with every field set and in range.

    Raises:
        QassayError: `invalid_request` for a choice or name that cannot be clamped.
    """
    resolved = pb.Settings()
    for analysis in all_analyses().values():
        if analysis.numbers:
            numbers = clamped(getattr(given, analysis.name), **analysis.numbers)
            getattr(resolved, analysis.name).CopyFrom(numbers)
        resolved.MergeFrom(analysis.settings(given))
    custom = given.HasField("initialization")
    init = _choice(
        given, "init", gradients_pb2.INIT_CUSTOM if custom else gradients_pb2.INIT_UNIFORM
    )
    _require(
        custom == (init == gradients_pb2.INIT_CUSTOM),
        f"`init` is {enum_name(gradients_pb2.Init, init)}, and it must be custom exactly when "
        "`initialization` is given. Leave `init` out.",
    )
    shared = pb.Settings(
        seed=max(given.seed, 0),
        init=init,
        initialization=_initialization(given.initialization) if custom else None,
        inputs=map(_input, given.inputs),
        method=_choice(given, "method", gradients_pb2.METHOD_AUTO),
        backend=_choice(given, "backend", pb.BACKEND_AUTO),
        size=_size(given.size) if given.HasField("size") else None,
        noise=given.noise if given.noise.ListFields() else None,
    )
    check_noise(given.noise)
    resolved.MergeFrom(shared)
    return resolved


def clamp_warnings(given: Message, resolved: Message) -> Iterator[str]:
    """Yields a sentence for each setting that was changed to bring it within range."""
    for field, value in given.ListFields():
        used = getattr(resolved, field.name)
        name = field.json_name if field.json_name.islower() else field.name
        if field.message_type:
            if not is_repeated(field):
                yield from clamp_warnings(value, used)
        elif set(value) != set(used) if is_repeated(field) else value != used:
            yield f"The setting {name} is outside its range, so {used} was used."


def resolve_analyses(
    given: Sequence[pb.Analysis.ValueType],
) -> dict[pb.Analysis.ValueType, ServedAnalysis]:
    """Returns the analyses to run, once each and in order."""
    known = all_analyses()
    if unknown := set(given).difference(known):
        raise QassayError("unknown_analysis", f"There is no analysis number {min(unknown)}.")
    wanted = given or [number for number, analysis in known.items() if analysis.by_default]
    return {number: known[number] for number in sorted(wanted)}


def _size(given: pb.Size) -> pb.Size:
    limits = {"qubit_count": MAX_STUDY_WIDTH, "layer_count": MAX_STUDY_DEPTH}
    fields = {
        field.name: NumberSetting(0, 1, limits[field.name]) for field, _ in given.ListFields()
    }
    return clamped(given, **fields)


def _initialization(given: pb.Initialization) -> pb.Initialization:
    resolved = pb.Initialization(around=given.around, around_script=given.around_script)
    _require(
        not (given.around and given.around_script),
        "Give the point as `around`, or ask for the script's own, and not both.",
    )
    for entry in given.around:
        _require(bool(entry.values), f"The point gives {entry.name!r:.60} no value. Give it one.")
        _check_values(entry.values, "the point")
    if given.HasField("range"):
        _require(
            not given.HasField("deviation"),
            "An initialization is uniform in a `range` or normal with a `deviation`. Give one.",
        )
        resolved.range.CopyFrom(_range(given.range, "the weights"))
    else:
        resolved.deviation = given.deviation if given.HasField("deviation") else 0.1
        _require(
            _MIN_SPREAD <= resolved.deviation <= MAX_ANGLE,
            f"The weights' deviation must be from {_MIN_SPREAD:g} to {MAX_ANGLE:g}, and is "
            f"{resolved.deviation:g}.",
        )
    return resolved


def _input(given: pb.InputSetting) -> pb.InputSetting:
    what = f"the input {given.name!r:.60}"
    if not given.values:
        bounds = given.range if given.HasField("range") else Interval(high=2 * math.pi)
        return pb.InputSetting(name=given.name, range=_range(bounds, what))
    _require(not given.HasField("range"), f"Give {what} `values` or a `range`, and not both.")
    _check_values(given.values, what)
    return given


def _range(given: Interval, what: str) -> Interval:
    _check_values([given.low, given.high], f"the range of {what}")
    _require(
        given.high - given.low >= _MIN_SPREAD,
        f"The range of {what} must rise by at least {_MIN_SPREAD:g}, and runs from "
        f"{given.low:g} to {given.high:g}.",
    )
    return given


def _check_values(values: Sequence[float], what: str) -> None:
    for value in values:
        if not abs(value) <= MAX_ANGLE:
            message = f"Values must be numbers within ±{MAX_ANGLE:g}, and {what} has {value:g}."
            raise QassayError("invalid_request", message)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise QassayError("invalid_request", message)


def _choice(message: Message, field: str, default: int) -> Any:
    value, enum = getattr(message, field), message.DESCRIPTOR.fields_by_name[field].enum_type
    if enum is None or value not in enum.values_by_number:
        raise QassayError("invalid_request", f"The setting `{field}` has no choice number {value}.")
    return value or default
