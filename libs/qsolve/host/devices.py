"""The recorded devices, which load IBM's client."""

from qsolve._targets.fake import recorded_device, scaled_property

__all__ = ["recorded_device", "scaled_property"]
