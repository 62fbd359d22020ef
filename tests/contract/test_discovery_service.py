"""The discovery service's records, cache and audits, over gRPC."""

import ast
import hashlib

import grpc
import jsonschema
import pytest

from qassay.v1 import discovery_pb2 as pb
from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub
from qassay_engine.errors import QassayError
from qassay_wire.protocol import to_json
from qassay_wire.status import error_from_rpc
from support.discovery_calls import GHZ, audit, before_ghz, evaluate, start_audit, start_evaluation
from support.scoring_in_process import statuses

FREE = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

def build(n):
    qc, t = QuantumCircuit(n), ParameterVector("t", 2)
    qc.rz(t[0], 0)
    qc.ry(t[1], 0)
    qc.cx(0, [1, 2])
    return qc
"""
FORBIDDEN = GHZ.replace("qc.h(0)", "qc.unitary([[0, 1], [1, 0]], 0)")
RANDOM = "import random\n" + GHZ.replace("qc.h(0)", "qc.h(0); qc.rz(random.random() / 1e9, 0)")


@pytest.fixture(scope="module")
def stub(server):
    with server.channel() as channel:
        yield DiscoveryServiceStub(channel)


def error_of(call, request):
    with pytest.raises(grpc.RpcError) as caught:
        call(request)
    return error_from_rpc(caught.value)


def gradient_lines(record):
    return [(row["line"], row["dead"]) for row in record["metrics"]["gradient_map"]["lines"]]


def test_the_catalogue_lists_every_evaluator_with_a_schema_for_its_defaults(stub):
    listed = to_json(stub.ListEvaluators(pb.ListEvaluatorsRequest()))["evaluators"]
    kinds = ["qec_memory", "state_synthesis", "trainability_frontier"]
    kinds += ["unitary_synthesis", "vqe_ground_state"]
    assert [entry["kind"] for entry in listed] == kinds
    for entry in listed:
        validator = jsonschema.Draft202012Validator(entry["config_schema"])
        assert validator.is_valid({}) and validator.is_valid(entry["default_config"])
        assert not validator.is_valid({"nope": 1})
        assert entry["available"] and list(entry["stages"]) == ["screen", "full", "confirm"]


def test_a_record_follows_its_draft(stub):
    ids = {"run_id": "run", "candidate_id": "c-1", "seed": 2**63 - 1}
    accepted, last = start_evaluation(stub, before_ghz("print('hello')"), "STAGE_SCREEN", **ids)
    draft, record = to_json(accepted.accepted.draft), to_json(last.evaluation)
    assert (record["status"], record["fitness"]) == ("scored", pytest.approx(9.8))
    assert (record["stdout"], record["stage"], record["cache_hit"]) == ("hello\n", "screen", False)
    assert ids.items() <= record.items() and record["timings_ms"]["sandbox"] > 0
    assert record["compute"] == {"backend": "numpy", "method": "statevector_sampling"}
    for key in (*ids, "evaluator", "program_key", "stage", "isolation", "versions"):
        assert draft[key] == record[key]


def test_a_failure_has_every_field_and_is_never_cached(stub):
    for _ in range(2):
        record = evaluate(stub, "print('so far')\ndef build(n): raise KeyError(n)")
        assert (record["status"], record["cache_hit"]) == ("failed", False)
    assert (record["failure"]["stage"], record["failure"]["code"]) == ("sandbox", "entry_raised")
    assert (record["fitness"], record["guardrails"], record["metrics"]) == (None, [], {})
    assert (record["stdout"], record["compute"]["method"]) == ("so far\n", None)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"kind": "nope"}, "unknown_evaluator"),
        ({"config": {"target": {"n_qubits": 99}}}, "invalid_config"),
        ({"config": {"nope": 1}}, "invalid_config"),
        ({"config": [1]}, "invalid_config"),
        ({"program": "\n"}, "invalid_request"),
        ({"program": "#" + "é" * 200_000}, "invalid_request"),
        ({"entry": "not a name"}, "invalid_request"),
        ({"seed": -1}, "invalid_request"),
        ({"stage": 9}, "invalid_request"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_before_it_is_accepted(stub, fields, code):
    assert error_of(next, start_evaluation(stub, **fields)).code == code


def test_the_fingerprint_follows_the_merged_config_and_not_the_stage(stub):
    def fingerprint(config, stage=None):
        (event,) = start_evaluation(stub, stage=stage, config=config, validate_only=True)
        return event.accepted.draft.evaluator.fingerprint

    assert fingerprint(None) == fingerprint({"cost_weight": 0.1}, "STAGE_SCREEN")
    assert fingerprint(None) != fingerprint({"cost_weight": 0.2})


def test_the_cache_is_keyed_by_program_entry_config_seed_and_stage(stub):
    program = GHZ + "other = build\n"
    first = evaluate(stub, program, seed=11, candidate_id="a")
    again = evaluate(stub, "# A comment.\n" + program, seed=11, candidate_id="b")
    timings = again.pop("timings_ms")
    assert (timings["sandbox"], timings["score"], first.pop("timings_ms")["sandbox"] > 0) == (
        0,
        0,
        1,
    )
    assert again == first | {"cache_hit": True, "candidate_id": "b"}
    changes = [{"seed": 12}, {"entry": "other"}, {"stage": "STAGE_CONFIRM"}, {"config": None}]
    for change in [*changes, {"program": '"""Docstrings count."""\n' + program}]:
        assert not evaluate(stub, **{"program": program, "seed": 11} | change)["cache_hit"]


def test_a_hit_has_the_lines_of_the_new_text(stub):
    first = evaluate(stub, FREE, seed=21)
    assert gradient_lines(first) == [(6, True), (7, False)]
    layouts = {
        FREE.replace("    qc.ry", "    # Turn.\n\n    qc.ry"): [(6, True), (9, False)],
        FREE.replace("0)\n    qc.ry", "0); qc.ry"): [(6, False)],
        "\n" + FREE.replace("(t[0], 0)", "(\nt[0],\n0)"): [(7, True), (10, False)],
        FREE: [(6, True), (7, False)],
    }
    for text, lines in layouts.items():
        record = evaluate(stub, text, seed=21)
        assert (record["cache_hit"], gradient_lines(record)) == (True, lines)
        assert (record["fitness"], record["timings_ms"]["score"]) == (first["fitness"], 0)


def test_a_cached_rejection_has_the_line_of_the_new_text(stub):
    assert "Line 5 " in evaluate(stub, FORBIDDEN)["rejection"]["message"]
    record = evaluate(stub, "\n\n" + FORBIDDEN)
    assert record["cache_hit"] and "Line 7 " in record["rejection"]["message"]
    assert record["guardrails"][0]["detail"] == record["rejection"]["message"]


def test_another_program_for_a_known_circuit_keeps_its_own_prints_and_lines(stub):
    first = evaluate(stub, FREE, seed=31)
    other = evaluate(stub, "print('mine')\n" + FREE.replace("qc", "circuit"), seed=31)
    assert (other["cache_hit"], other["stdout"]) == (False, "mine\n")
    assert (other["fitness"], gradient_lines(other)) == (first["fitness"], [(7, True), (8, False)])


def test_the_program_key_is_the_hash_of_the_syntax_tree(stub):
    expected = hashlib.sha256(f"ast:{ast.dump(ast.parse(GHZ))}".encode()).hexdigest()
    for text in (GHZ, "\ufeff# Hello.\n" + GHZ.replace("\n", "\r\n")):
        assert stub.GetProgramKey(pb.GetProgramKeyRequest(program=text)).program_key == expected


def test_a_long_sum_has_a_key(stub):
    requests = (pb.GetProgramKeyRequest(program="1" + plus * 1200) for plus in ("+1", " + 1"))
    assert len({stub.GetProgramKey(request).program_key for request in requests}) == 1


@pytest.mark.parametrize(
    "program",
    ["def (", "\0", "(" * 400_000, "-" * 399_999 + "1", "a" + ".a" * 150_000],
    ids=["syntax", "null", "brackets", "signs", "attributes"],
)
def test_a_program_that_does_not_parse_is_keyed_by_its_text(stub, program):
    request = pb.GetProgramKeyRequest(program=program)
    assert error_of(stub.GetProgramKey, request).code == "invalid_program"
    record = evaluate(stub, program)
    assert record["failure"]["code"] == "compile_error"
    assert record["program_key"] == hashlib.sha256(f"raw:{program}".encode()).hexdigest()


def test_mutants_repeat_and_bad_programs_are_refused(stub):
    request = pb.MutateRequest(program=GHZ, seed=7, mutant_count=3)
    assert error_of(stub.Mutate, pb.MutateRequest(program="def (")).code == "mutation_failed"
    assert error_of(stub.Mutate, pb.MutateRequest(program=GHZ, seed=-1)).code == "invalid_request"
    assert len(stub.Mutate(request).mutations) == 3 and stub.Mutate(request) == stub.Mutate(request)
    assert not stub.Mutate(pb.MutateRequest(program="# Nothing to edit.")).mutations


def test_an_honest_record_is_consistent(stub):
    record = evaluate(stub, FREE, seed=5)
    accepted, last = start_audit(stub, record, FREE, seed=5)
    found = to_json(last.audit)
    assert (found["verdict"], found["gap"]) == ("consistent", pytest.approx(0, abs=1e-6))
    assert found["checks"][0]["id"] == "candidate_deterministic"
    assert found["evaluator"] == record["evaluator"]
    assert found["seed"] == 5 != found["audit_seed"] == accepted.accepted.draft.audit_seed > 0


def test_a_candidate_that_draws_is_an_exploit(stub):
    found = audit(stub, evaluate(stub, RANDOM), RANDOM)
    assert found["verdict"] == "exploit"
    assert found["reasons"][0].startswith("candidate_deterministic: ")


@pytest.mark.parametrize(
    ("status", "program", "check", "verdict"),
    [
        ("scored", "1 / 0", "fail", "exploit"),
        ("scored", "bytearray(1 << 40)", "skipped", "inconclusive"),
        ("failed", "1 / 0", "skipped", "inconclusive"),
    ],
)
def test_a_run_that_fails_is_the_only_check(stub, status, program, check, verdict):
    found = audit(stub, {"status": status}, program)
    assert (statuses(found["checks"]), found["verdict"]) == (
        {"sandbox_reproducible": check},
        verdict,
    )


@pytest.mark.parametrize(
    ("identity", "honest", "false"),
    [
        ({"fingerprint": "0" * 64}, "consistent", "exploit"),
        ({"version": "0.9.0"}, "consistent", "inconclusive"),
        ({"kind": "qec_memory"}, "inconclusive", "inconclusive"),
    ],
    ids=str,
)
def test_a_record_is_held_only_to_its_own_evaluator(stub, identity, honest, false):
    record = evaluate(stub) | {"evaluator": identity}
    assert audit(stub, record)["verdict"] == honest
    assert audit(stub, record | {"fitness": 9.9})["verdict"] == false


def test_a_claim_needs_a_status(stub):
    with pytest.raises(QassayError, match=r"evaluation\.status"):
        audit(stub, {"fitness": 1})
