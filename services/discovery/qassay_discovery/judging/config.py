"""The base of evaluators' configs. A bad value is refused by name, and never clamped."""

import difflib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from qassay_engine.errors import QassayError

_MAX_REPORTED_FAULTS = 5


class Config(BaseModel):
    """A config, or an object inside one. Every field has a default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def read(cls, data: object) -> Self:
        """Returns JSON data merged over the defaults. None means the defaults.

        Raises:
            QassayError: `invalid_config`, naming the keys at fault.
        """
        try:
            return cls.model_validate_json(json.dumps(_with_integers({} if data is None else data)))
        except ValidationError as error:
            faults = [_describe(fault, cls) for fault in error.errors()[:_MAX_REPORTED_FAULTS]]
            raise QassayError("invalid_config", " ".join(faults)) from None

    @property
    def needs_completing(self) -> bool:
        """Whether it names something that is too slow for a server to read, such as a device."""
        return False

    def completed(self) -> Self:
        """Returns the config that trials get, with that read and checked. Only workers call it.

        Raises:
            QassayError: `invalid_config`.
        """
        return self

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def overridden(self, overrides: Mapping[str, Any]) -> Self:
        """Returns this config with some values replaced: objects key by key, and lists whole."""
        return self.read(_merged(self.as_json(), overrides)) if overrides else self


def _merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    return {**base} | {
        key: _merged(base[key], value) if isinstance(value, Mapping) else value
        for key, value in overrides.items()
    }


def _with_integers(data: object) -> object:
    """Turns 3.0 into 3, since JSON and its schemas do not tell them apart."""
    if isinstance(data, Mapping):
        return {key: _with_integers(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_with_integers(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


def _keys(model: type[Config]) -> Iterator[str]:
    """Yields the path of every key, with dots."""
    for name, field in model.model_fields.items():
        yield name
        if isinstance(field.annotation, type) and issubclass(field.annotation, Config):
            yield from (f"{name}.{key}" for key in _keys(field.annotation))


def _describe(fault: Mapping[str, Any], model: type[Config]) -> str:
    place = "config" + "".join(
        f"[{part}]" if isinstance(part, int) else f".{part:.40}" for part in fault["loc"]
    )
    if fault["type"] == "extra_forbidden":
        keys = [key for key in _keys(model) if f"config.{key}" != place]
        misplaced = [key for key in keys if key.rpartition(".")[2] == fault["loc"][-1]]
        close = misplaced or difflib.get_close_matches(place.removeprefix("config."), keys, 1, 0.8)
        advice = f"Did you mean `{close[0]}`?" if close else "Remove or respell it."
        return f"`{place}` is not a key of this evaluator's config. {advice}"
    rule = fault["msg"].removeprefix("Value error, ").rstrip(".")
    shown = "" if isinstance(fault["input"], dict) else f" is {json.dumps(fault['input']):.60}"
    return f"`{place}`{shown}: {rule}."
