"""Describes each evaluator, and the packages that it needs, for `ListEvaluators`."""

import functools
from importlib import metadata

from qassay.v1 import discovery_pb2 as pb
from qassay_discovery.evaluators import find_evaluator, kinds
from qassay_wire.protocol import from_json

_DEFAULT_BIN_COUNT = 8


@functools.cache
def catalogue() -> pb.ListEvaluatorsResponse:
    return pb.ListEvaluatorsResponse(evaluators=map(_describe, kinds()))


@functools.cache
def versions(kind: str) -> dict[str, str | None]:
    """Returns the version of each package that an evaluator needs, or None if it is missing."""
    return {name: _version(name) for name in ("qassay", "numpy", *find_evaluator(kind).libraries)}


def _describe(kind: str) -> pb.EvaluatorDescription:
    evaluator = find_evaluator(kind)
    described = {
        "kind": kind,
        "version": evaluator.version,
        "title": evaluator.title,
        "description": evaluator.description,
        "task": evaluator.task,
        "entry_signature": evaluator.entry_signature,
        "objectives": [objective._asdict() for objective in evaluator.objectives],
        "descriptors": [
            {"key": key, "label": label, "max": maximum, "default_bins": _DEFAULT_BIN_COUNT}
            for key, label, maximum in evaluator.descriptors
        ],
        "config_schema": {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **evaluator.config.model_json_schema(),
        },
        "default_config": evaluator.config.read(None).as_json(),
        "stages": {"screen": evaluator.screen, "full": {}, "confirm": {}},
        "available": all(versions(kind).values()),
    }
    return from_json(described, pb.EvaluatorDescription)


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
