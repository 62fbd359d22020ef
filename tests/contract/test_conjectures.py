import json
from pathlib import Path

import grpc
import pytest

from qassay import Client, ConjectureReport, QassayError
from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub
from qassay_wire.protocol import to_json
from qassay_wire.status import error_from_rpc
from support.sample_conjectures import BRICKS, claim, request_for
from support.servers import is_gone, start_server, wait_until, without_waits

TESTS = Path(__file__).parent.parent
EXAMPLE = TESTS.parent / "examples" / "discovery" / "conjecture.yaml"
# Each circuit takes a fraction of a second, so the test is still running after its first.
LONG = claim(op="<", family={"layers": 8, "clifford_dressing": 0.1}, n_range=[4, 128], circuits=32)


@pytest.fixture(scope="module")
def server():
    """A server whose only workers are these tests'."""
    with start_server() as running:
        yield running


@pytest.fixture
def stub(server):
    with server.channel() as channel:
        yield DiscoveryServiceStub(channel)


@pytest.fixture
def command(server, tmp_path):
    def run(*arguments, local=False):
        remote = [] if local else ["--server", server.grpc_address]
        done = server.command("conjecture", *arguments, *remote, cwd=tmp_path)
        assert "Traceback" not in done.stderr
        return done

    return run


def running_test(server, stub):
    """Returns a call that has sent some evidence, and its worker."""
    call = stub.TestConjecture(request_for(LONG))
    next(event for event in call if event.HasField("step"))
    [worker] = server.workers()
    return call, worker


def test_the_stream_and_the_client_agree(server, stub):
    events = list(stub.TestConjecture(request_for(BRICKS, 11)))
    kinds = [event.WhichOneof("event") for event in events]
    assert [kind for kind in kinds if kind != "progress"] == ["started", *["step"] * 5, "outcome"]
    result = events[-1].outcome.result
    assert [event.step.item for event in events if event.HasField("step")] == list(result.evidence)
    assert kinds.count("progress") <= 1 + result.timings.elapsed_ms / 100

    fractions = []
    with Client(server.grpc_address, token=server.token) as client:
        report = client.conjecture(
            BRICKS, seed=11, progress=lambda *step: fractions.append(step[1])
        )
    assert fractions and fractions == sorted(fractions) and fractions[-1] <= 1
    assert report.verdict == "refuted"
    assert report.evidence[0].points[0].variance == pytest.approx(8.950233e-3)

    def timeless(data):
        return json.loads(json.dumps(data), object_hook=lambda o: o | {"elapsed_ms": 0})

    assert timeless(report.to_json()["result"]) == timeless(to_json(result))


@pytest.mark.parametrize(
    ("conjecture", "seed", "code", "path"),
    [
        ({"id": "x"}, 1, "invalid_conjecture", "statement"),
        (claim(), 2**31, "invalid_request", None),
        (claim(), -1, "invalid_request", None),
    ],
)
def test_refusals(stub, conjecture, seed, code, path):
    with pytest.raises(grpc.RpcError) as failure:
        next(stub.TestConjecture(request_for(conjecture, seed)))
    error = error_from_rpc(failure.value)
    assert (error.code, error.path) == (code, path)


def test_the_client_refuses_what_json_cannot_hold(server):
    with (
        Client(server.grpc_address, token=server.token) as client,
        pytest.raises(QassayError) as refusal,
    ):
        client.conjecture(claim(value=float("nan")))
    assert refusal.value.code == "invalid_conjecture"


def test_cancelling_kills_the_worker(server, stub):
    call, worker = running_test(server, stub)
    call.cancel()
    wait_until(lambda: is_gone(worker))


def test_a_dead_worker_leaves_a_partial_result(server, stub):
    call, worker = running_test(server, stub)
    worker.kill()
    outcome = to_json(list(call)[-1].outcome)
    assert (outcome["status"], outcome["error"]["code"]) == ("failed", "worker_crashed")
    report = ConjectureReport(**outcome.pop("result"), **outcome)
    assert report.partial and report.evidence and report.resampling == {}
    assert str(report).startswith("The test failed")


def test_the_example_needs_no_server(command):
    done = command(EXAMPLE, local=True)
    assert (done.returncode, without_waits(done.stderr)) == (0, "")
    assert done.stdout.startswith("Supported") and done.stdout.count(" meets") == 8


def test_a_refutation_is_shown_and_saved(command, tmp_path):
    family = BRICKS["test_family"] | {"observable": "preset:global_z"}
    plateau = BRICKS | {"id": "\x1b[2J", "test_family": family, "n_range": [3, 7]}
    text = json.dumps(plateau, indent=1).replace("\n", "\r\n")
    (tmp_path / "claim.json").write_text(text, encoding="utf-8-sig")
    done = command("claim.json", "--seed", "11", "--out", "result.json")
    assert done.returncode == 1 and done.stdout.startswith("Refuted")
    assert "escaled" not in done.stdout and "\x1b" not in done.stdout
    saved = json.loads((tmp_path / "result.json").read_text())
    assert saved["result"]["counterexamples"][0]["variant_id"] == "v4"


@pytest.mark.parametrize(
    ("op", "value", "observable", "written", "rescaled"),
    [
        ("<", 0.1, "preset:local_z", "refuted", "supported"),
        # The normalization alone would also support a claim that is false.
        (">", 0.1, "preset:local_z", "supported", "refuted"),
        # As written, the interval lies on both sides of this value.
        ("<", 0.25, "preset:local_z", "inconclusive", "supported"),
        # A coefficient that grows with the width makes a falling variance rise.
        ("<", 0, "{n}*Z0", "supported", "refuted"),
    ],
)
def test_the_first_sentence_and_the_status_ignore_the_normalization(
    command, tmp_path, op, value, observable, written, rescaled
):
    """With no entangler, each qubit's own gradients are the same at every width."""
    family = {"entangler": "none", "layers": [1, 4], "observable": observable}
    conjecture = claim("beta_upper95", op, value, family, n_range=[4, 32])
    (tmp_path / "claim.json").write_text(json.dumps(conjecture))
    done = command("claim.json", "--out", "result.json")
    first = " ".join(done.stdout.split()).partition(". ")[0]
    assert first.startswith(rescaled.capitalize()) and "rescaled" in first
    assert done.returncode == (rescaled == "refuted")
    saved = json.loads((tmp_path / "result.json").read_text())["result"]
    assert (saved["verdict"], saved["normalized_verdict"]) == (written, rescaled)
    assert saved["summary"].startswith(written.capitalize())
    assert saved["tally"]["violates"] == (5 if written == "refuted" else 0)


def test_the_first_saved_format_opens_and_prints():
    sample = json.loads((TESTS / "saved" / "conjecture_v1.json").read_text())
    report = ConjectureReport(status=sample["status"], **sample["result"])
    assert str(report).startswith("Refuted") and report.to_json()["result"] == sample["result"]


def test_the_saved_format_only_grows(command, tmp_path):
    def keeps(old, new):
        if isinstance(old, dict):
            return all(key in new and keeps(old[key], new[key]) for key in old)
        if isinstance(old, list):
            return len(old) == len(new) and all(map(keeps, old, new))
        return type(old) is type(new)

    sample = json.loads((TESTS / "saved" / "conjecture_v1.json").read_text())
    (tmp_path / "claim.json").write_text(json.dumps(sample["result"]["conjecture"]))
    done = command("claim.json", "--json", "--out", "result.json")
    saved = json.loads((tmp_path / "result.json").read_text())
    assert saved == {"format_version": 1, **json.loads(done.stdout)}
    assert keeps(sample, saved)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("circuits: 8", "circuits: 4", "`circuits`"), ('op: "<"', "op: >", "in quotes")],
)
def test_a_faulty_file_is_bad_usage(command, tmp_path, old, new, words):
    (tmp_path / "claim.yaml").write_text(EXAMPLE.read_text().replace(old, new))
    done = command("claim.yaml", "--json")
    assert done.returncode == 2 and words in done.stderr
    assert json.loads(done.stdout)["code"] == "invalid_conjecture"


def test_a_bare_comparison_in_braces_is_told_to_use_quotes(command, tmp_path):
    (tmp_path / "claim.yaml").write_text(EXAMPLE.read_text().replace('op: ">"', "op: >"))
    done = command("claim.yaml")
    assert done.returncode == 2 and "line 23" in done.stderr and "in quotes" in done.stderr


def test_the_schema_names_every_feature_and_key(command):
    schema = json.loads(command("--schema", "--json").stdout)
    names = [feature["key"] for feature in schema["features"]] + [*schema["families"]["properties"]]
    text = command("--schema").stdout
    assert len(names) == 27 and all(f"\n  {name} " in text for name in names)
