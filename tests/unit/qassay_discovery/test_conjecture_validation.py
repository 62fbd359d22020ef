import subprocess
import sys
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from qassay_discovery.conjectures.conjecture import read_conjecture
from qassay_discovery.conjectures.predicate import holds
from qassay_discovery.conjectures.schema import conjecture_schema
from qassay_engine.errors import QassayError
from qassay_wire.protocol import to_json
from support.sample_conjectures import BRICKS, claim

SCHEMA = to_json(conjecture_schema())
LEAF = {"feature": "n_layers", "op": "<", "value": 3}


def fault_in(conjecture):
    try:
        read_conjecture(conjecture)
    except QassayError as error:
        assert error.code == "invalid_conjecture"
        assert error.path in error.message
        return error.path
    return None


def nested(levels):
    return LEAF if levels == 1 else {"any": [nested(levels - 1)]}


def leaf(feature, op, value):
    return {"feature": feature, "op": op, "value": value}


@pytest.mark.parametrize(
    ("conjecture", "path"),
    [
        ([], "conjecture"),
        ({"id": "x"}, "statement"),
        (claim(extra=1), "conjecture"),
        (claim(id=" "), "id"),
        (claim(id="x" * 81), "id"),
        (claim(statement="x" * 801, circuits=0), "statement"),
        (claim(prediction=None), "prediction"),
        (claim(prediction={"quantity": "verdict", "op": "=="}), "prediction.value"),
        (claim("beta"), "prediction.quantity"),
        (claim(op="=="), "prediction.op"),
        (claim(value=True), "prediction.value"),
        (claim(value=1_000_001), "prediction.value"),
        (claim("verdict", "<", "polynomial"), "prediction.op"),
        (claim("verdict", "in", []), "prediction.value"),
        (claim("verdict", "in", ["polynomial", "flat"]), "prediction.value[1]"),
        (claim(family={"depth": 2}), "test_family"),
        (claim(family={"layers": [0, 2]}), "test_family.layers[0]"),
        (claim(family={"layers": [3, 2]}), "test_family.layers"),
        (claim(family={"layers": True}), "test_family.layers"),
        (claim(family={"rotation_axes": ["X", "X"]}), "test_family.rotation_axes"),
        (claim(family={"rotation_axes": ["X", "W"]}), "test_family.rotation_axes[1]"),
        (claim(family={"observable": "Z{n}"}), "test_family.observable"),
        (claim(family={"observable": "Z{n-7}"}), "test_family.observable"),
        (claim(n_range=[4, 6]), "n_range"),
        (claim(n_range=[4, 129]), "n_range[1]"),
        (claim(circuits=4), "circuits"),
        (claim(circuits=5.5), "circuits"),
        (claim(points=9), "points"),
        (claim(dla_probe_qubits=2), "dla_probe_qubits"),
        (claim(budget={"total_s": 1201}), "budget.total_s"),
        (claim(budget={"total": 1}), "budget"),
    ],
)
def test_the_first_and_deepest_fault_is_named(conjecture, path):
    assert fault_in(conjecture) == path


@pytest.mark.parametrize(
    ("predicate", "place"),
    [
        ({"all": [LEAF, LEAF | {"op": "="}]}, ".all[1].op"),
        ({"all": []}, ".all"),
        ({"all": [LEAF], "any": [LEAF]}, ""),
        ({"any": [None]}, ".any[0]"),
        (leaf("colour", "==", 1), ".feature"),
        (leaf("entangler", "<", "cz"), ".op"),
        (leaf("entangler", "in", ["cz", "cnot"]), ".value[1]"),
        (leaf("n_layers", "in", list(range(33))), ".value"),
        (nested(7), ".any[0]" * 6),
        ({"all": [LEAF] * 64}, ".all[63]"),
    ],
)
def test_faults_in_predicates(predicate, place):
    assert fault_in(claim(feature_predicate=predicate)) == "feature_predicate" + place


def test_values_at_the_limits_are_taken():
    for predicate in (nested(6), {"all": [LEAF] * 63}, None):
        assert fault_in(claim(feature_predicate=predicate, id="x" * 80, n_range=[125, 128])) is None


def test_defaults_are_filled_in_and_the_result_reads_back():
    filled = asdict(read_conjecture(BRICKS | {"id": " a ", "circuits": 5.0}))
    assert filled == BRICKS | {
        "id": "a",
        "dla_probe_qubits": 4,
        "budget": {"per_circuit_s": 60, "total_s": 600},
        "test_family": {
            "family": "layered",
            "rotation_axes": ["Y", "Z"],
            "entangler": "cz",
            "pattern": "brick",
            "brick_start": "random",
            "layers": [4, 4],
            "rotations_per_qubit_per_layer": 2,
            "observable": "preset:local_z",
            "clifford_dressing": 0,
            "variants": 4,
        },
    }
    assert type(filled["circuits"]) is int
    assert asdict(read_conjecture(filled)) == filled


@pytest.mark.parametrize(
    ("n_range", "points", "widths"),
    [
        ([4, 128], 5, [4, 10, 23, 54, 128]),
        ([4, 32], 4, [4, 8, 16, 32]),
        ([2, 5], 8, [2, 3, 4, 5]),
        ([2, 10], 8, [2, 3, 4, 5, 6, 7, 8, 10]),
    ],
)
def test_widths(n_range, points, widths):
    assert read_conjecture(claim(n_range=n_range, points=points)).widths == widths


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        (leaf("n_layers", ">=", 2), True),
        (leaf("n_layers", ">", 2), False),
        (leaf("n_layers", "in", [1, 2.0]), True),
        (leaf("rotation_axes", "in", ["Y", "Z"]), False),
        (leaf("rotation_axis_counts.Y", "!=", 8), False),
        ({"all": [LEAF, leaf("rotation_axes", "==", "X")]}, False),
        ({"any": [LEAF, leaf("rotation_axes", "==", "X")]}, True),
    ],
)
def test_predicates(predicate, expected):
    features = {"n_layers": 2, "rotation_axes": "YZ", "rotation_axis_counts": {"Y": 8, "Z": 8}}
    assert holds(predicate, features) is expected


WORDS = ["X", "Y", "Z", "cz", "ring", "odd", "none", "layered", "random_subset", "", " "]
SCALARS = st.sampled_from([None, True, -1, 0, 0.5, 1, 2.0, 4, 5, 32, 33, 64, 65, *WORDS])
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.lists(st.sampled_from("XYZ"), max_size=4)
LEAVES = st.fixed_dictionaries(
    {
        "feature": st.sampled_from([f["key"] for f in SCHEMA["features"]] + ["colour"]),
        "op": st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "in", "="]),
        "value": VALUES | st.integers(0, 9),
    }
)
PREDICATES = st.recursive(
    LEAVES | st.just(LEAF) | st.integers(4, 7).map(nested) | SCALARS,
    lambda nodes: st.dictionaries(
        st.sampled_from(["all", "any", "op"]), st.lists(nodes, max_size=2), max_size=2
    ),
    max_leaves=3,
)


@pytest.mark.parametrize("name", ["families", "predicate"])
def test_the_schemas_are_valid(name):
    Draft202012Validator.check_schema(SCHEMA[name])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(PREDICATES | LEAVES)
def test_the_predicate_schema_agrees_with_the_validator(predicate):
    accepted = fault_in(claim(feature_predicate=predicate)) is None
    assert Draft202012Validator(SCHEMA["predicate"]).is_valid(predicate) == accepted


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from([*SCHEMA["families"]["properties"], "depth"]), VALUES)
def test_the_family_schema_agrees_with_the_validator(key, value):
    accepted = fault_in(claim(test_family={key: value})) is None
    if Draft202012Validator(SCHEMA["families"]).is_valid({key: value}) != accepted:
        # The two rules that a schema cannot state.
        assert not accepted
        assert key == "observable" or (key == "layers" and value[0] > value[1])


def test_only_features_with_a_closed_set_list_values():
    listing = [feature["key"] for feature in SCHEMA["features"] if "values" in feature]
    assert listing == ["entangler", "entangler_pattern"]


@pytest.mark.parametrize(("module", "unwanted"), [("schema", "numba"), ("tester", "grpc")])
def test_imports(module, unwanted):
    names = [f"qassay_discovery.conjectures.{name}" for name in (module, "jobs")]
    code = f"import sys, {', '.join(names)}; sys.exit({unwanted!r} in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
