"""Messages to and from the protocol's JSON."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qassay.v1 import gradients_pb2 as gradients
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError, Interval
from qassay.v1.runner_pb2 import File, Source
from qassay_engine.errors import QassayError
from qassay_wire.protocol import (
    from_json,
    params_from_proto,
    params_to_proto,
    result_message,
    to_json,
)


def test_a_row_has_nulls_an_interval_and_its_oneof_inlined():
    row = gradients.ParameterGradient(
        name="t",
        mean=math.inf,
        variance=0,
        variance_ci95=Interval(low=0, high=math.nan),
        liveness=gradients.Liveness(dead=True, dead_reason=gradients.DEAD_REASON_LIGHT_CONE),
    )
    assert to_json(row) == {
        "name": "t",
        "mean": None,
        "variance": 0.0,
        "abs_mean": None,
        "variance_ci95": [0.0, None],
        "dead": True,
        "dead_reason": "light_cone",
        "line": None,
        "cell": None,
        "cell_line": None,
        "shot_variance": None,
    }
    assert to_json(gradients.Liveness()) == {"dead": False, "dead_reason": None}
    assert not {"dead", "variance_ci95"} & to_json(gradients.ParameterGradient()).keys()


def test_a_result_survives_json_text():
    result = pb.JobResult(
        status=pb.JOB_STATUS_COMPLETE,
        errors={"lie": AnalysisError(code="analysis_failed", message="No.")},
        provenance=pb.Provenance(params=params_to_proto({"n": 3}), versions={"stim": "1"}),
    )
    found = result.results.gradients
    found.sample_count, found.seed = 64, 2**63 - 1
    found.interval.truncation.frontier_peak = 7
    found.per_parameter.add(name="t", variance_ci95={"low": 0.1, "high": 0.2})
    data = json.loads(json.dumps(result_message("j", result)))
    assert (data["type"], data["job_id"]) == ("trainability_result", "j")
    assert data["results"]["gradients"]["samples"] == 64
    assert data["results"]["gradients"]["seed"] == 2**63 - 1
    assert data["provenance"]["kernel"]["stim"] == "1"
    assert from_json(data, pb.JobResult) == result


def test_a_request_reads_its_source_from_the_top_level():
    data = {
        "code": "x",
        "circuit": "ansatz",
        "language": None,
        "files": [{"path": "a", "content": "AP8="}],
        "analyses": ["lie", "gradients"],
        "unknown": math.nan,
        "settings": {
            "samples": -64.9,
            "seed": 10**400,
            "init": None,
            "method": "ppe",
            "scaling": {"qubits": [2.5, math.inf]},
            "lie": {"time_budget_s": 3},
        },
    }
    assert from_json(data, pb.AnalyzeRequest) == pb.AnalyzeRequest(
        source=Source(
            code="x", circuit_variable="ansatz", files=[File(path="a", content=b"\0\xff")]
        ),
        analyses=[pb.ANALYSIS_LIE, pb.ANALYSIS_GRADIENTS],
        settings=pb.Settings(
            sample_count=-64,
            seed=2**63 - 1,
            method=gradients.METHOD_PPE,
            scaling=pb.ScalingSettings(qubit_counts=[2, 2**63 - 1]),
            lie=pb.LieSettings(time_budget_seconds=3),
        ),
    )


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        ({"settings": {"samples": True}}, "invalid_request", "`settings.samples` must be a number"),
        ({"settings": {"seed": "1"}}, "invalid_request", "`settings.seed`"),
        ({"settings": {"init": "unspecified"}}, "invalid_request", "uniform, small"),
        ({"settings": {"scaling": {"layers": []}}}, "invalid_request", "`settings.scaling.layers`"),
        ({"settings": {"scaling": {"qubits": [None]}}}, "invalid_request", "qubits[0]"),
        ({"settings": []}, "invalid_request", "`settings` must be an object"),
        ({"analyses": "lie"}, "invalid_request", "`analyses` must be an array"),
        ({"analyses": [3]}, "invalid_request", "gradients, scaling"),
        ({"analyses": ["lie", "magic"]}, "unknown_analysis", "'magic'"),
        ({"code": 1}, "invalid_request", "`code` must be a string"),
        ({"params": [1]}, "invalid_request", "`params` must be an object"),
        ({"params": {"n": [2**63]}}, "invalid_request", "`params.n` holds an integer beyond"),
    ],
)
def test_errors_name_the_key_and_the_choices(data, code, words):
    with pytest.raises(QassayError) as caught:
        from_json(data, pb.AnalyzeRequest)
    assert caught.value.code == code
    assert words in caught.value.message


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


def over_the_wire(params):
    wire = Source(params=params_to_proto(params)).SerializeToString()
    return params_from_proto(Source.FromString(wire).params)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(json_values)
def test_params_keep_their_types_and_order(value):
    assert repr(over_the_wire({"key": value})) == repr({"key": value})


def test_params_take_numpy_values_and_refuse_other_objects():
    assert repr(over_the_wire({"a": np.int64(3), "b": (np.ones(1),)})) == "{'a': 3, 'b': [[1.0]]}"
    for value in (1j, {1: 2}, math.nan):
        with pytest.raises(QassayError, match=r"params\.a"):
            params_to_proto({"a": value})


def test_params_may_nest_20_deep():
    value = 1
    for _ in range(20):
        value = {"k": value}
    assert over_the_wire({"a": value}) == {"a": value}
    with pytest.raises(QassayError, match="20 levels"):
        params_to_proto({"a": [value]})


def test_many_params_and_empty_ones_are_read_as_they_were_sent():
    params = {f"p{i}": i / 2 for i in range(50_000)}
    params["empty"] = [None, [], {}, "", 0, 0.0, False, {"": None, "list": [], "map": {}}]
    request = from_json({"code": "x", "params": params}, pb.AnalyzeRequest)
    read = to_json(pb.AnalyzeRequest.FromString(request.SerializeToString()))["params"]
    assert json.dumps(read, sort_keys=True) == json.dumps(params, sort_keys=True)
