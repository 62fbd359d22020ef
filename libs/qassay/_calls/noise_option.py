"""Turns the client's `noise` argument into a request's settings."""

from typing import Any

from qassay.v1.noise_pb2 import NoiseSettings
from qassay_engine.errors import QassayError
from qassay_frontends.record import is_instance
from qassay_wire.noise_settings import parse_model
from qassay_wire.values import checked_text


def noise_settings(noise: Any) -> NoiseSettings:
    """Reads text, a Qiskit backend or an Aer `NoiseModel`.

    Raises:
        QassayError: It is none of those, or cannot be read.
    """
    if isinstance(noise, str):
        parse_model(checked_text(noise, "noise"))
        return NoiseSettings(model=noise)
    is_backend = is_instance(noise, ["qiskit.providers.BackendV2"])
    if not (is_backend or is_instance(noise, ["qiskit_aer.noise.NoiseModel"])):
        raise QassayError(
            "invalid_request",
            f"`noise` is a {type(noise).__name__}. Give text such as 'fake:torino', a Qiskit "
            "backend or an Aer NoiseModel.",
        )
    from qassay_frontends.qiskit.devices import backend_to_proto
    from qassay_frontends.qiskit.noise_models import model_to_proto

    if not is_backend:
        return NoiseSettings(errors=model_to_proto(noise))
    is_aer = is_instance(noise, ["qiskit_aer.AerSimulator"])
    if is_aer and (model := noise.options.noise_model):
        device = None if noise.coupling_map is None else backend_to_proto(noise)
        return NoiseSettings(errors=model_to_proto(model), device=device)
    device = backend_to_proto(noise)
    if is_aer or not any(operation.error or operation.seconds for operation in device.operations):
        raise QassayError(
            "invalid_request",
            f"The backend {device.name} has no noise. Give a device, such as FakeTorino(), or an "
            "Aer NoiseModel.",
        )
    return NoiseSettings(device=device)
