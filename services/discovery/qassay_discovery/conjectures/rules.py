"""Rules for a conjecture's JSON values. Each reads a value, and gives its own JSON Schema."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from qassay_engine.errors import QassayError


class ValueRule(Protocol):
    def read(self, value: Any, path: str) -> Any:
        """Returns the value in its normal form, or raises `invalid_conjecture`."""

    def schema(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Integer:
    """As in JSON Schema, 4.0 counts as an integer."""

    low: int
    high: int

    def read(self, value: Any, path: str) -> int:
        if not _is_number(value) or value % 1 or not self.low <= value <= self.high:
            raise must_be(path, f"an integer from {self.low} to {self.high}", value)
        return int(value)

    def schema(self) -> dict[str, Any]:
        return {"type": "integer", "minimum": self.low, "maximum": self.high}


@dataclass(frozen=True)
class Number:
    bounds: tuple[int, int] | None = None

    def read(self, value: Any, path: str) -> float:
        if not _is_number(value):
            raise must_be(path, "a number", value)
        if self.bounds and not self.bounds[0] <= value <= self.bounds[1]:
            raise must_be(path, "a number from {:,} to {:,}".format(*self.bounds), value)
        return float(value)

    def schema(self) -> dict[str, Any]:
        bounds = {"minimum": self.bounds[0], "maximum": self.bounds[1]} if self.bounds else {}
        return {"type": "number", **bounds}


@dataclass(frozen=True)
class Choice:
    choices: Collection[str]

    def read(self, value: Any, path: str) -> str:
        if not isinstance(value, str) or value not in self.choices:
            raise must_be(path, f"one of {', '.join(self.choices)}", value)
        return value

    def schema(self) -> dict[str, Any]:
        return {"enum": list(self.choices)}


class String:
    def read(self, value: Any, path: str) -> str:
        if not isinstance(value, str):
            raise must_be(path, "a string", value)
        return value

    def schema(self) -> dict[str, Any]:
        return {"type": "string"}


@dataclass(frozen=True)
class Text:
    """A string that is not blank. It is trimmed."""

    max_length: int

    def read(self, value: Any, path: str) -> str:
        if not isinstance(value, str) or not value.strip():
            raise must_be(path, "text that is not blank", value)
        if len(value) > self.max_length:
            raise fault(
                path, f"may have {self.max_length} characters and has {len(value):,}. Shorten it"
            )
        return value.strip()

    def schema(self) -> dict[str, Any]:
        return {"type": "string", "pattern": r"\S", "maxLength": self.max_length}


@dataclass(frozen=True)
class Array:
    item: ValueRule
    fewest: int
    most: int

    def read(self, value: Any, path: str) -> list[Any]:
        if not isinstance(value, list) or not self.fewest <= len(value) <= self.most:
            count = self.most if self.fewest == self.most else f"{self.fewest} to {self.most}"
            raise must_be(path, f"a list of {count} values", value)
        return [self.item.read(item, f"{path}[{index}]") for index, item in enumerate(value)]

    def schema(self) -> dict[str, Any]:
        items = self.item.schema()
        return {"type": "array", "items": items, "minItems": self.fewest, "maxItems": self.most}


class JsonObject:
    """Reads an object that may have only `keys`. The path of the whole conjecture is empty."""

    def __init__(self, value: Any, path: str, keys: Collection[str]) -> None:
        name = path or "conjecture"
        if not isinstance(value, dict):
            raise must_be(name, "an object", value)
        for key in value:
            if key not in keys:
                raise fault(name, f"has the unknown key {key!r:.40}. Use only {', '.join(keys)}")
        self.given: dict[str, Any] = value
        self._prefix = path and f"{path}."

    def require(self, key: str) -> Any:
        if key not in self.given:
            raise fault(self._prefix + key, "is missing. Add it")
        return self.given[key]

    def read(self, key: str, rule: ValueRule, default: Any = None) -> Any:
        """Returns a member in its normal form. Without a default it is required."""
        value = self.require(key) if default is None else self.given.get(key, default)
        return rule.read(value, self._prefix + key)


def object_schema(properties: Mapping[str, Any], required: Sequence[str]) -> dict[str, Any]:
    """Returns the schema of what `JsonObject` takes."""
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def must_be(path: str, wanted: str, value: Any) -> QassayError:
    return fault(path, f"must be {wanted}, not {json.dumps(value, ensure_ascii=False):.60}")


def fault(path: str, problem: str) -> QassayError:
    return QassayError("invalid_conjecture", f"`{path}` {problem}.", path=path)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
