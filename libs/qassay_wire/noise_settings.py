"""Checks the noise that a request asks for. It needs no NumPy, so that a server can load it."""

import re
from typing import NamedTuple

from qassay.v1.noise_pb2 import NoiseSettings
from qassay_engine.errors import QassayError

WITHOUT_SCRIPTS_NOISE = "without the noise that the script"
"""How a premise starts that names noise of the script's which the circuit is not under."""

HOW_TO_NAME_NOISE = "Name noise with --noise."
"""How the assumption that explains such a premise ends."""

_MAX_SCALE = 10
_MAX_SHOTS = 10**12


class NamedNoise(NamedTuple):
    """A `model`, parsed. `none` has neither strengths nor a device."""

    strengths: tuple[float, float] | None = None
    device: str = ""
    scale: float = 1.0


def parse_model(text: str) -> NamedNoise:
    """Parses `depolarizing:P1,P2`, `fake:DEVICE[@SCALE]` or `none`.

    Raises:
        QassayError: `invalid_request`.

    Examples:
        >>> parse_model("depolarizing:1e-3, 0.01").strengths, parse_model("fake:fez@2")[1:]
        ((0.001, 0.01), ('fez', 2.0))
    """
    kind, _, rest = (part.strip() for part in text.partition(":"))
    if (kind, rest) == ("none", ""):
        return NamedNoise()
    if kind == "depolarizing":
        if len(parts := rest.split(",")) != 2:
            raise _invalid(
                "Depolarizing noise takes two probabilities, for one- and two-qubit gates, as in "
                f"depolarizing:0.001,0.01, and not {rest!r:.60}."
            )
        one, two = (_number(part, "A depolarizing probability", 0, 1) for part in parts)
        return NamedNoise(strengths=(one, two))
    if kind == "fake" and (found := re.fullmatch(r"(\w{1,60})(?:@(.*))?", rest)):
        scale = 1.0 if found[2] is None else _number(found[2], "The noise scale", 1, _MAX_SCALE)
        return NamedNoise(device=found[1], scale=scale)
    raise _invalid(
        f"The noise {text!r:.60} is unknown. Give depolarizing:P1,P2, fake:DEVICE[@SCALE] such as "
        "fake:torino, or none."
    )


def check_noise(given: NoiseSettings) -> None:
    """Raises `invalid_request` unless the text and the plain numbers of some settings are valid."""
    if given.HasField("model"):
        if given.HasField("errors") or given.HasField("device"):
            raise _invalid("The noise is a `model`, or else `errors` or a `device`. Give one.")
        parse_model(given.model)
    _number(given.depolarizing_probability, "The probability noise.depolarizing_p", 0, 1)
    _number(given.readout_flip_probability, "The probability noise.readout_flip_p", 0, 1)
    _number(
        given.shot_count, "The setting noise.shots, which is 0 for exact values,", 0, _MAX_SHOTS
    )


def replaces_own_noise(given: NoiseSettings) -> bool:
    """Returns whether the noise of the script's simulator gives way to the request's."""
    return given.HasField("model") or given.HasField("errors") or given.HasField("device")


def ignores_channels(given: NoiseSettings) -> bool:
    """Returns whether the request leaves out even the channels that the circuit holds."""
    return given.HasField("model") and parse_model(given.model) == NamedNoise()


def given_sources(given: NoiseSettings) -> list[str]:
    """Names each noise that a request adds, in words that can follow `under`."""
    sources = []
    named = parse_model(given.model) if given.HasField("model") else NamedNoise()
    if named.strengths and any(named.strengths):
        sources.append("depolarizing noise of {:g} and {:g} on its gates".format(*named.strengths))
    elif named.device:
        scale = "" if named.scale == 1 else f"@{named.scale:g}"
        sources.append(f"the noise of fake:{named.device}{scale}")
    elif given.HasField("errors"):
        place = f" on {given.device.name:.60}" if given.device.name else ""
        sources.append(f"the given noise model{place}")
    elif given.HasField("device"):
        sources.append(f"the noise of {given.device.name or 'the given device':.60}")
    if given.depolarizing_probability:
        sources.append(f"global depolarizing noise of {given.depolarizing_probability:g}")
    if given.readout_flip_probability:
        sources.append(f"a readout error of {given.readout_flip_probability:g}")
    return sources


def unreadable_noise(subject: str, noise: str) -> str:
    """Returns the refusal of a simulator's noise. The subject is such as `The circuit runs`."""
    return (
        f"{subject} under {noise:.300}, which cannot be read. Name other noise with --noise, or "
        "give --noise none to leave it out."
    )


def _number(given: str | float, what: str, low: float, high: float) -> float:
    try:
        if low <= (value := float(given)) <= high:
            return value
    except ValueError:
        pass
    raise _invalid(f"{what} must be a number from {low:g} to {high:g}, and is {given!r:.40}.")


def _invalid(message: str) -> QassayError:
    return QassayError("invalid_request", message)
