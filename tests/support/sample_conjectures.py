"""Conjectures for tests, and the tester run in this process."""

from qassay.v1 import conjecture_pb2 as pb
from qassay_wire.protocol import to_json
from qassay_wire.values import value_to_proto

# The protocol page's example, which it runs with seed 11.
BRICKS = {
    "id": "cj-docs-1",
    "statement": "Four brick layers keep beta below 0.1.",
    "feature_predicate": {
        "all": [
            {"feature": "entangler_pattern", "op": "==", "value": "brick"},
            {"feature": "n_layers", "op": "<=", "value": 4},
        ]
    },
    "prediction": {"quantity": "beta_upper95", "op": "<", "value": 0.1},
    "test_family": {"layers": 4, "rotations_per_qubit_per_layer": 2, "variants": 4},
    "n_range": [4, 32],
    "circuits": 5,
    "points": 4,
}


def claim(quantity="variance_at_max_n", op=">", value=0, family=None, **others):
    """Returns a small conjecture, which by default is true."""
    return {
        "id": "small",
        "statement": "Gradients are there.",
        "prediction": {"quantity": quantity, "op": op, "value": value},
        "test_family": {"rotation_axes": ["X", "Y"], **(family or {})},
        "n_range": [3, 6],
        "circuits": 5,
        **others,
    }


def request_for(conjecture, seed=0, **others):
    value = value_to_proto(conjecture, "conjecture")
    return pb.TestConjectureRequest(conjecture=value, seed=seed, **others)


def frames_of(conjecture, seed=0):
    from qassay_discovery.conjectures.tester import handler

    frames = []
    handler(request_for(conjecture, seed).SerializeToString(), frames.append)
    return frames


def result_of(conjecture, seed=0):
    outcome = to_json(pb.TestConjectureResponse.FromString(frames_of(conjecture, seed)[-1]).outcome)
    assert outcome["status"] == "complete" and "error" not in outcome
    return outcome["result"]
