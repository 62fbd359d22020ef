"""Decides which of a circuit's parameters hold a row's features, and what the others are."""

from collections.abc import Sequence
from typing import NamedTuple

from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit
from qassay_engine.errors import QassayError
from qassay_engine.feature_maps.mirrors import Mirror, find_mirror, vectors_of
from qassay_engine.resources import Resources

_FEATURE_NAMES = {"x", "input", "inputs", "features", "data"}
_MAX_NAMED = 6


class MarkedInputs(NamedTuple):
    """The parameters that a request or a script marks as data.

    Attributes:
        filled: Those that a data set's columns fill, in order.
        drawn: The others that have a range.
        fixed: Those that have one value.
    """

    filled: Sequence[int] = ()
    drawn: Sequence[int] = ()
    fixed: Sequence[int] = ()


class Roles(NamedTuple):
    """The parameters of a feature map.

    Attributes:
        features: Those that a row fills.
        mirrored: Those that hold the second row, if the circuit goes on to undo its embedding.
        is_assumed: Whether the features were chosen from several readings.
    """

    features: list[int]
    mirrored: list[int]
    is_assumed: bool = False


def find_roles(circuit: Circuit, marked: MarkedInputs, held: Floats, resources: Resources) -> Roles:
    """Returns the roles. `held` has a value for each parameter.

    Raises:
        QassayError: `no_parameters`, `ambiguous_inputs` or `invalid_data`.
    """
    if not circuit.parameters:
        raise QassayError(
            "no_parameters",
            "The circuit has no parameters, so no data can enter it. Give it a parameter for each "
            "feature, and analyse it before binding them. An amplitude embedding cannot hold any.",
        )
    mirror = find_mirror(circuit, held, resources)
    if features := list(marked.filled or marked.drawn):
        return _marked_roles(circuit, features, mirror, is_filled=bool(marked.filled))
    if mirror:
        return Roles(*mirror)
    if marked.fixed and len(marked.fixed) < len(circuit.parameters):
        return Roles(list(marked.fixed), [], is_assumed=True)
    vectors = vectors_of(circuit)
    named = [own for name, own in vectors.items() if name.lower().rstrip("_") in _FEATURE_NAMES]
    if len(named) == 1 and len(vectors) > 1:
        return Roles(named[0], [], is_assumed=True)
    if len(vectors) in (1, len(circuit.parameters)):
        return Roles(list(range(len(circuit.parameters))), [], is_assumed=not named)
    flags = [f"--input {name:.40} ({len(own):,})" for name, own in vectors.items()]
    raise QassayError(
        "ambiguous_inputs",
        "Nothing shows which of the circuit's parameters hold the features. Choose with "
        f"{' or '.join(flags[:_MAX_NAMED])}.",
    )


def _marked_roles(
    circuit: Circuit, features: list[int], mirror: Mirror | None, *, is_filled: bool
) -> Roles:
    if not mirror:
        return Roles(features, [])
    has_first, has_second = (not set(half).isdisjoint(features) for half in mirror)
    if has_first and has_second and is_filled:
        name = circuit.parameters[mirror.first[0]].partition("[")[0]
        raise QassayError(
            "invalid_data",
            "The circuit compares two rows, and the data fills both. Give one row on each line, "
            f"and mark only the first with --input {name:.40}.",
        )
    if has_first:
        return Roles([k for k in features if k not in mirror.second], mirror.second)
    # The undoing half is no feature map, so its marks pass to the half that it undoes.
    partners = dict(zip(mirror.second, mirror.first, strict=True))
    return Roles([partners.get(k, k) for k in features], mirror.second if has_second else [])
