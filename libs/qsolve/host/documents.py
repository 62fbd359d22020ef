"""The SDK's YAML loader, for a host's own files."""

from qsolve._folder.files import MAX_YAML_BYTES, load_yaml

__all__ = ["MAX_YAML_BYTES", "load_yaml"]
