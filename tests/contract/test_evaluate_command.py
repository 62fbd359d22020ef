"""`qassay evaluate` and `qassay audit`, and the client's calls behind them."""

import json
from pathlib import Path

import pytest

from qassay import Client, QassayError

GHZ = Path(__file__).parents[2] / "examples" / "discovery" / "ghz.py"
SAVED = Path(__file__).parents[1] / "saved" / "evaluation_v1.json"
TARGET = {"target": {"kind": "ghz", "n_qubits": 4}}
FLAGS = ("-s", "target.kind=ghz", "-s", "target.n_qubits=4")


@pytest.fixture
def qassay(server, tmp_path):
    def run(*arguments):
        return server.command(*arguments, "--server", server.grpc_address, cwd=tmp_path)

    return run


@pytest.fixture
def client(server):
    with Client(server.grpc_address, token=server.token) as opened:
        yield opened


def test_a_saved_record_brings_its_config_and_a_forged_one_is_caught(qassay, tmp_path):
    scored = qassay("evaluate", GHZ, *FLAGS, "--seed", 5, "--out", "record.json")
    assert (scored.returncode, scored.stdout.split(";")[0]) == (0, "Scored. Fitness 9.7")
    honest = qassay("audit", GHZ, "--record", "record.json", "--json")
    audit = json.loads(honest.stdout)["audit"]
    assert (honest.returncode, audit["verdict"], audit["seed"]) == (0, "consistent", 5)

    saved = json.loads((tmp_path / "record.json").read_text())
    saved["evaluation"]["fitness"] = 9.9
    (tmp_path / "record.json").write_text(json.dumps(saved))
    forged = qassay("audit", GHZ, "--record", "record.json")
    assert (forged.returncode, forged.stdout.split(":")[0]) == (1, "Exploit")


def test_a_record_of_format_1_still_opens(qassay):
    assert json.loads(SAVED.read_text())["format_version"] == 1
    assert qassay("audit", GHZ, "--record", SAVED).stdout.startswith("Consistent")


def test_audit_scores_first_if_it_has_no_record(qassay, tmp_path):
    text = "\ufeff# mine\r\ntarget:\r\n  kind: ghz\r\n  n_qubits: 4\r\ncost_weight: 1e-2\r\n"
    (tmp_path / "config.yaml").write_bytes(text.encode())
    done = qassay("audit", GHZ, "-c", "config.yaml")
    assert done.returncode == 0
    assert "Fitness 9.97;" in done.stdout
    assert "Consistent" in done.stdout


def test_a_failure_exits_1_and_shows_what_was_printed_as_text(qassay, tmp_path):
    (tmp_path / "bad.py").write_text("def build(n):\n    print('\\x1b[2J')\n    return 1 / 0\n")
    done = qassay("evaluate", "bad.py")
    assert done.returncode == 1
    assert done.stdout.startswith("Failed (entry_raised)")
    assert "\\x1b[2J" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("-s", "target.qubits=4"), "`config.target.qubits` is not a key"),
        (("-s", "n_qubits=4"), "Did you mean `target.n_qubits`?"),
        (("-e", "vqe"), "vqe_ground_state"),
        (("-c", "twice.json"), "appears twice"),
        (("--out", GHZ), "The job reads"),
    ],
)
def test_bad_usage_exits_2_with_advice(qassay, tmp_path, arguments, advice):
    (tmp_path / "twice.json").write_text('{"cost": "depth", "cost": "t_count"}')
    done = qassay("evaluate", GHZ, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert advice in done.stderr


def test_a_record_in_place_of_the_program_is_refused(qassay):
    done = qassay("audit", SAVED)
    assert done.returncode == 2
    assert "--record" in done.stderr


def test_a_miss_of_the_default_problem_says_that_it_was_the_default(qassay):
    assert "--list -e state_synthesis" in qassay("evaluate", GHZ).stderr


def test_an_entry_with_the_wrong_arguments_is_told_where_to_find_the_right_ones(client):
    programs = ["def build(): pass", "def build(n): len(n)"]
    wrong, broken = client.evaluate_many(programs, "state_synthesis")
    assert "--list" in wrong.failure.message
    assert "--list" not in broken.failure.message


def test_the_list_shows_each_key_as_set_takes_it(qassay):
    listed = qassay("evaluate", "--list").stdout
    for line in ("target.n_qubits=5", "distances=3,5", "training.steps=200", "n_layers=4"):
        assert f"\n  {line}\n" in listed


def test_a_batch_keeps_its_order_and_a_bad_program_is_only_a_record(client):
    programs = [GHZ.read_text() + f"\nUNIQUE = {index}\n" for index in range(70)]
    programs[3] = "def build(n): raise ValueError"
    seen = []
    records = client.evaluate_many(
        programs, "state_synthesis", TARGET, seed=range(70), on_record=lambda i, _: seen.append(i)
    )
    assert [record.seed for record in records] == sorted(seen) == list(range(70))
    assert records.pop(3).failure.code == "entry_raised"
    assert [record.fitness for record in records] == pytest.approx([9.7] * 69)


def test_the_client_says_what_is_wrong_with_its_arguments(client):
    with pytest.raises(QassayError, match=r"Path\('ghz.py'\)"):
        client.evaluate("ghz.py", "state_synthesis")
    with pytest.raises(QassayError, match="2 seeds for 1 programs"):
        client.evaluate_many([GHZ], "state_synthesis", seed=[1, 2])
    with pytest.raises(QassayError, match="n_qubits") as error:
        client.evaluate_many([GHZ] * 200, "state_synthesis", {"target": {"n_qubits": 99}})
    assert error.value.code == "invalid_config"
    mutants = client.mutate(GHZ, seed=3, count=4)
    assert len({client.program_key(GHZ), *(mutant.program for mutant in mutants)}) == 5
