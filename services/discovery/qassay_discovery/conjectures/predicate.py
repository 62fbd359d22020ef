"""Validates and applies a conjecture's predicate, which chooses circuits by their features."""

import operator
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

from qassay_discovery.conjectures import rules
from qassay_discovery.conjectures.rules import Choice, JsonObject, ValueRule, fault, object_schema

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda value, choices: value in choices,
}
STRING_OPS = ("==", "!=", "in")

_MAX_LEVELS = 6
_MAX_NODES = 64
_MAX_LISTED_VALUES = 32
_GROUPS = ("all", "any")


class Feature(NamedTuple):
    """Something that a predicate may ask about. `values`, if any, are all that it can be."""

    type: str
    description: str
    values: tuple[str, ...] = ()

    @property
    def ops(self) -> tuple[str, ...]:
        return STRING_OPS if self.type == "string" else tuple(COMPARISONS)

    @property
    def rule(self) -> ValueRule:
        if self.type != "string":
            return rules.Number()
        return Choice(self.values) if self.values else rules.String()


FEATURES = {
    "n_qubits": Feature("integer", "The width. Every feature is measured at the largest width."),
    "n_params": Feature("integer", "The free parameters."),
    "parametric_gates": Feature("integer", "The gates whose angle depends on a parameter."),
    "params_per_qubit": Feature("number", "n_params / n_qubits."),
    "two_qubit_gates": Feature("integer", "The CX and CZ gates. Each rzz_fixed counts as two."),
    "two_qubit_depth": Feature("integer", "The depth when one-qubit gates take no time."),
    "rotation_axes": Feature(
        "string", "The axes of the parameterized rotations, sorted and joined, such as YZ."
    ),
    "entangler": Feature(
        "string",
        "The kind of the fixed multi-qubit gates. An rzz_fixed family's are cx.",
        ("cx", "cy", "cz", "iswap", "swap", "other", "mixed", "none"),
    ),
    "entangler_pattern": Feature(
        "string",
        "How bonds are laid out. A brick that starts on odd bonds is nearest_neighbor.",
        ("ladder", "brick", "ring", "all_to_all", "nearest_neighbor", "long_range", "none"),
    ),
    "distinct_bonds": Feature("integer", "The pairs of qubits that some gate joins."),
    "connectivity_fraction": Feature("number", "distinct_bonds as a share of all pairs."),
    "n_layers": Feature("integer", "The layers, each of rotations and then entanglers."),
    "two_qubit_gates_per_layer": Feature("number", "two_qubit_gates / n_layers."),
    "params_per_layer": Feature("number", "n_params / n_layers."),
    **{
        f"rotation_axis_counts.{axis}": Feature("integer", f"The parameterized R{axis} gates.")
        for axis in "XYZ"
    },
}


def operand_rule(op: str, rule: ValueRule) -> ValueRule:
    """Returns the rule for what stands to the right of `op`."""
    return rules.Array(rule, 1, _MAX_LISTED_VALUES) if op == "in" else rule


def read_predicate(predicate: Any) -> Any:
    """Returns a predicate or None untouched, and raises `invalid_conjecture` for anything else."""
    if predicate is not None:
        _check_node(predicate, "feature_predicate", 1, count(1))
    return predicate


def holds(predicate: Mapping[str, Any] | None, features: Mapping[str, Any]) -> bool:
    """Returns whether a circuit with these features satisfies a valid predicate.

    Examples:
        >>> no_rx = {"feature": "rotation_axis_counts.X", "op": "==", "value": 0}
        >>> holds({"any": [no_rx]}, {"rotation_axis_counts": {"Y": 8}})
        True
    """
    if predicate is None:
        return True
    if "all" in predicate:
        return all(holds(node, features) for node in predicate["all"])
    if "any" in predicate:
        return any(holds(node, features) for node in predicate["any"])
    key, _, axis = predicate["feature"].partition(".")
    found = features[key].get(axis, 0) if axis else features[key]
    return COMPARISONS[predicate["op"]](found, predicate["value"])


def predicate_schema() -> dict[str, Any]:
    """Returns the JSON Schema of a predicate. It cannot state the limit on nodes."""
    comparison = {"$ref": "#/$defs/comparison"}
    definitions: dict[str, Any] = {"comparison": {"anyOf": list(_comparison_schemas())}}
    inner = comparison
    for level in range(_MAX_LEVELS - 1, 0, -1):
        nodes = {"type": "array", "items": inner, "minItems": 1, "maxItems": _MAX_NODES - 1}
        groups = [object_schema({group: nodes}, [group]) for group in _GROUPS]
        definitions[f"level{level}"] = {"anyOf": [comparison, *groups]}
        inner = {"$ref": f"#/$defs/level{level}"}
    return {
        "description": f"Chooses circuits by their features, in at most {_MAX_LEVELS} levels and "
        f"{_MAX_NODES} nodes. Null chooses every circuit.",
        "anyOf": [inner, {"type": "null"}],
        "$defs": definitions,
    }


def _comparison_schemas() -> Iterator[dict[str, Any]]:
    numeric = [key for key, feature in FEATURES.items() if feature.type != "string"]
    for keys in [numeric, *([key] for key in FEATURES if key not in numeric)]:
        feature = FEATURES[keys[0]]
        for ops in ([op for op in feature.ops if op != "in"], ["in"]):
            value = operand_rule(ops[0], feature.rule).schema()
            properties = {"feature": {"enum": keys}, "op": {"enum": ops}, "value": value}
            yield object_schema(properties, list(properties))


def _check_node(node: Any, path: str, level: int, numbers: Iterator[int]) -> None:
    if level > _MAX_LEVELS:
        raise fault(path, f"is past the limit of {_MAX_LEVELS} levels. Flatten the predicate")
    if next(numbers) > _MAX_NODES:
        raise fault(path, f"is past the limit of {_MAX_NODES} nodes. Use fewer conditions")
    for group in _GROUPS:
        if isinstance(node, dict) and group in node:
            children = JsonObject(node, path, [group]).require(group)
            if not isinstance(children, list) or not children:
                raise rules.must_be(f"{path}.{group}", "a list of at least one predicate", children)
            for index, child in enumerate(children):
                _check_node(child, f"{path}.{group}[{index}]", level + 1, numbers)
            return
    members = JsonObject(node, path, ["feature", "op", "value", *_GROUPS])
    feature = FEATURES[members.read("feature", Choice(FEATURES))]
    op = members.read("op", Choice(feature.ops))
    members.read("value", operand_rule(op, feature.rule))
