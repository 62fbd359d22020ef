"""Checks and caps the runner's report on a script, which the script could have forged."""

import math
from collections.abc import Iterable
from itertools import islice

from qassay.v1 import problem_pb2 as pb
from qassay.v1.common_pb2 import Interval
from qassay.v1.runner_pb2 import BuildCircuitResponse, Value
from qassay.v1.trainability_pb2 import InputSetting
from qassay_engine.errors import QassayError
from qassay_wire.limits import MAX_OPTION_NAME_LENGTH, MAX_PREMISES, MAX_SETTABLE
from qassay_wire.text import cut

MAX_ANGLE = 1e9

_MAX_ASSUMPTIONS = 20
_MAX_SENTENCE_LENGTH = 1000
_MAX_PREMISE_LENGTH = 160
_MAX_DETAIL_LENGTH = 300
_MAX_VALUE_BYTES = 1000


def sentence(text: str) -> str:
    return cut(text.strip(), _MAX_SENTENCE_LENGTH)


def assumptions_of(built: BuildCircuitResponse) -> list[str]:
    kept = _distinct(map(sentence, built.assumptions[:_MAX_ASSUMPTIONS]))
    if (left_out := len(built.assumptions) - _MAX_ASSUMPTIONS) > 0:
        kept.append(f"{left_out:,} more assumptions are not listed.")
    return kept


def premises_of(built: BuildCircuitResponse) -> list[str]:
    clauses = (text.strip().rstrip(".") for text in built.premises[:MAX_PREMISES])
    return _distinct(cut(clause, _MAX_PREMISE_LENGTH) for clause in clauses)


def evidence_of(built: BuildCircuitResponse, script: str) -> dict[int, pb.Evidence]:
    """Returns the first evidence for each part, without any line that the script does not have."""
    line_count = script.count("\n") + script.count("\r") + 1
    found: dict[int, pb.Evidence] = {}
    for one in built.evidence[: 4 * len(pb.ProblemPart.values())]:
        if one.part in pb.ProblemPart.values()[1:] and one.part not in found:
            found[one.part] = pb.Evidence(
                part=one.part,
                origin=one.origin if one.origin in pb.Origin.values()[1:] else pb.ORIGIN_ASSUMED,
                line=one.line if 0 < one.line <= line_count else None,
                detail=cut(one.detail, _MAX_DETAIL_LENGTH),
            )
    return found


def inputs_of(built: BuildCircuitResponse) -> list[InputSetting]:
    """Returns the script's data inputs that the circuit has, as a request would mark them.

    Raises:
        QassayError: `invalid_angle` if the script holds one at a value that is no angle.
    """
    if not built.inputs:
        return []
    names, inputs = set(built.circuit.parameters), {}
    for one in built.inputs:
        if one.name not in names:
            continue
        if not one.HasField("value"):
            inputs[one.name] = InputSetting(name=one.name, range=Interval(high=2 * math.pi))
        elif abs(one.value) <= MAX_ANGLE:
            inputs[one.name] = InputSetting(name=one.name, values=[one.value])
        else:
            raise QassayError(
                "invalid_angle",
                f"Data must be numbers within ±{MAX_ANGLE:g}, and the script sets "
                f"{one.name:.60} to {one.value:g}. Check how it is made.",
            )
    return list(inputs.values())


def starting_point_of(built: BuildCircuitResponse) -> dict[str, float]:
    """Returns where the script starts each weight, or nothing unless that is a whole point."""
    if not built.starting_point:
        return {}
    data = {one.name for one in built.inputs}
    weights = [name for name in built.circuit.parameters if name not in data]
    values = built.starting_point
    if len(values) != len(weights) or not all(abs(value) <= MAX_ANGLE for value in values):
        return {}
    return dict(zip(weights, values, strict=True))


def settable_of(built: BuildCircuitResponse) -> dict[str, Value]:
    """Returns the script's options and constants in order of name, with null for a long value."""
    names = (name for name in sorted(built.settable) if 0 < len(name) <= MAX_OPTION_NAME_LENGTH)
    values = {name: built.settable[name] for name in islice(names, MAX_SETTABLE)}
    return {k: v if v.ByteSize() <= _MAX_VALUE_BYTES else Value() for k, v in values.items()}


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
