"""`qassay search`, on a real server, with real kills."""

import contextlib
import json
import os
import re
import runpy
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from qiskit.quantum_info import Statevector
from scipy import stats
from typer.testing import CliRunner

from qassay import Client
from qassay_cli.main import app
from support.servers import PATIENCE_SECONDS, QASSAY, outside_environment

SAVED = Path(__file__).parent.parent / "saved" / "search_v1.db"
GHZ = ["-s", "target.kind=ghz", "-s", "target.n_qubits=3"]
PADDED = """\
from qiskit import QuantumCircuit


def build(n):
    qc = QuantumCircuit(n)
    # EVOLVE-BLOCK-START
    qc.h(0)
    qc.cz(0, 1)
    qc.cz(0, 2)
    qc.cx(0, 1)
    qc.cx(1, 2)
    # EVOLVE-BLOCK-END
    return qc
"""
LEAN = PADDED.replace("    qc.cz(0, 1)\n    qc.cz(0, 2)\n", "")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ghz.py").write_text(PADDED)


@pytest.fixture
def search(server):
    def invoke(*options, program="ghz.py", config=GHZ):
        arguments = ["search", program, *config, *options, "--server", server.grpc_address]
        return CliRunner().invoke(
            app, [*map(str, arguments)], env={"QASSAY_TOKEN": server.token}, catch_exceptions=False
        )

    return invoke


@contextlib.contextmanager
def improving_search(server, *options):
    """Yields a process that has just reported a better program, and its count of evaluations."""
    with subprocess.Popen(
        [*QASSAY, "search", "ghz.py", *GHZ, *options, "--server", server.grpc_address],
        env=outside_environment() | {"QASSAY_TOKEN": server.token},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            line = next(line for line in process.stderr if "cost 4" not in line)
            yield process, int(re.search(r"evaluation (\d+)", line)[1])
        finally:
            process.kill()


def sql(path, statement, *arguments):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, arguments).fetchall()


def history(path):
    return [sql(path, f"SELECT * FROM {t} ORDER BY 1, 2") for t in ("candidates", "evaluations")]


def test_a_killed_search_ends_where_an_unbroken_one_does(server, search):
    whole = search("--db", "whole.db", "--max-evaluations", 80, "--json")
    result = json.loads(whole.stdout)
    champion = result["champion"]
    assert whole.exit_code == 0 and result["evaluation_count"] == 80
    circuit = runpy.run_path(champion["path"])["build"](3)
    assert Statevector(circuit).equiv([0.5**0.5, *[0] * 6, 0.5**0.5])
    assert champion["fitness"] == pytest.approx(10 - 0.1 * circuit.num_nonlocal_gates())
    assert champion["fitness"] > result["start"]["fitness"] == 9.6
    assert Path(result["picture"]).read_bytes().startswith(b"\x89PNG")
    used = {seed for (seed,) in sql("whole.db", "SELECT seed FROM evaluations")}
    assert len(used | {record["seed"] for record in champion["confirmations"]}) == 80 + 3

    with improving_search(server, "--db", "broken.db") as (process, reported):
        process.kill()
    # A copy is read, so that the resumed search meets the files as the kill left them.
    for name in Path().glob("broken.db*"):
        shutil.copy(name, f"copy-{name}")
    assert reported <= len(history("copy-broken.db")[1]) < 80
    resumed = search("--db", "broken.db", "--max-evaluations", 80, "--json")
    assert json.loads(resumed.stdout)["champion"]["program"] == champion["program"]
    assert history("broken.db") == history("whole.db")


def test_a_running_search_keeps_its_file_and_reports_after_ctrl_c(server, search):
    with improving_search(server) as (process, _):
        second = search()
        assert second.exit_code == 2 and "Another search" in second.stderr
        os.kill(process.pid, signal.SIGINT)
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == 130 and "Traceback" not in errors
    assert "Champion: candidate" in output and "interrupted" in output
    files = {path.name for path in Path().glob("ghz.seed0*")}
    assert files == {
        f"ghz.seed0.{end}" for end in ("db", "champion.py", "bound.py", "bound.qasm", "png")
    }


def test_a_file_of_format_1_is_rescored_whole_however_that_is_cut_short(server, search):
    shutil.copy(SAVED, "old.db")
    candidates, evaluations = history("old.db")
    assert sql("old.db", "PRAGMA user_version") == [(1,)]

    def die(now):
        """Copies the files as a kill would leave them."""
        if now.rescoring and now.evaluation_count == 9:
            for name in Path().glob("old.db*"):
                shutil.copy(name, f"killed-{name}")
            raise KeyboardInterrupt

    with (
        Client(server.grpc_address, token=server.token) as client,
        pytest.raises(KeyboardInterrupt),
    ):
        client.search(PADDED, target="ghz3", database="old.db", progress=die)
    assert len(history("old.db")[1]) == 9

    # These stand for what that version left beside its file.
    Path("killed-old.champion.py").write_text(PADDED)
    Figure().savefig("killed-old.png")
    options = "-s", "cost_weight=0.1", "--max-evaluations", len(evaluations) + 3, "--json"
    done = search("--db", "killed-old.db", *options)
    assert done.exit_code == 0 and "rescored" in done.stderr
    now_candidates, now_evaluations = history("killed-old.db")
    assert set(candidates) <= set(now_candidates) and len(now_evaluations) == len(evaluations) + 3
    assert {row[:3] for row in evaluations} < {row[:3] for row in now_evaluations}
    earlier = sql("killed-old.db", "SELECT * FROM earlier_evaluations ORDER BY 2, 3")
    assert earlier == [("1.0.0", *row) for row in evaluations]
    # A miss of fidelity 1/2 once scored 4.6, and now lies below every hit.
    fitness = "SELECT fitness FROM {} WHERE candidate = 3 AND stage = 'screen'"
    assert sql("killed-old.db", fitness.format("earlier_evaluations"))[0][0] > 4
    assert sql("killed-old.db", fitness.format("evaluations"))[0][0] < 1


def test_a_new_key_of_the_config_has_a_file_rescored_once(search):
    search("--max-evaluations", 3)
    sql("ghz.seed0.db", "UPDATE search SET problem = json_remove(problem, '$.config.cost')")
    runs = [search("--max-evaluations", 3) for _ in range(2)]
    assert [(run.exit_code, "rescored" in run.stderr) for run in runs] == [(0, True), (0, False)]


def test_two_equal_gates_in_a_row_go_with_the_first_child(search):
    Path("ghz.py").write_text(
        LEAN.replace("    qc.h(0)\n", "    qc.h(0)\n" + 2 * "    qc.cx(0, 2)\n")
    )
    champion = json.loads(search("--max-evaluations", 2, "--json").stdout)["champion"]
    assert champion["program"] == LEAN


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda: sql("old.db", "PRAGMA user_version = 3"), [], "format version 3"),
        (lambda: sql("old.db", "PRAGMA application_id = 0"), [], "not a search's database"),
        (lambda: Path("old.db").write_text("notes\n" * 100), [], "not a search's database"),
        (lambda: Path("old.db").write_text("x"), [], "not a search's database"),
        (lambda: Path("ghz.py").write_text(LEAN), [], "another program"),
        (lambda: None, ["-s", "target.n_qubits=4"], "target.n_qubits was 3, not 4"),
        (lambda: None, ["--seed", 5], "another seed"),
        (lambda: None, ["-e", "qec_memory"], "another evaluator"),
    ],
)
def test_a_file_that_is_not_this_search_is_refused_untouched(search, change, options, words):
    shutil.copy(SAVED, "old.db")
    change()
    before = Path("old.db").read_bytes()
    done = search("--db", "old.db", *options)
    assert done.exit_code == 2 and words in done.stderr and "--db" in done.stderr
    assert Path("old.db").read_bytes() == before


@pytest.mark.parametrize(
    ("program", "options", "code", "words"),
    [
        (PADDED.replace("qc.h(0)", "qc.h(9)"), [], 1, "entry_raised"),
        (PADDED.replace("qc.h(0)", "qc.swap(0, 1)"), [], 1, "gate_set"),
        (PADDED.replace("# EVOLVE-BLOCK-END", ""), [], 1, "Markers come in a pair"),
        (PADDED, ["-e", "nothing"], 2, "state_synthesis"),
        (PADDED, ["-s", "target.n_qubits=99"], 2, "n_qubits"),
        (PADDED, ["--time-limit", "nan"], 2, "above 0"),
        (PADDED, ["--db", "ghz.py"], 2, "Name another file"),
        (PADDED, ["--db", "missing/a.db"], 2, "Cannot write"),
    ],
    ids=range(8),
)
def test_a_search_that_cannot_start_leaves_nothing(search, program, options, code, words):
    Path("ghz.py").write_text(program)
    done = search(*options)
    assert done.exit_code == code and words in done.stderr
    assert list(Path().iterdir()) == [Path("ghz.py")]


def test_contenders_that_do_not_stand_give_way_to_the_next(search):
    search("--db", "old.db", "--max-evaluations", 1)
    random_angle = "qc.h(0); qc.rz(__import__('random').random() * 1e-4, 0)"
    planted = [
        (LEAN.replace("qc.h(0)", "qc.x(0)"), 20, False),  # Fitter, but short of the threshold.
        (LEAN.replace("qc.h(0)", "qc.y(0)"), 13, True),
        (LEAN.replace("qc.h(0)", "1 / 0"), 12, True),
        (LEAN.replace("qc.h(0)", random_angle), 11, True),
        (LEAN, 10, True),
    ]
    for number, (program, fitness, meets) in enumerate(planted, 100):
        values = "?, 99, 0, 0, '', '', ?, ?"
        sql("old.db", f"INSERT INTO candidates VALUES ({values})", number, program, number)
        values = "?, 'full', 0, NULL, ?, ?, 0, 2, 2, 3"
        sql("old.db", f"INSERT INTO evaluations VALUES ({values})", number, fitness, meets)
    result = json.loads(search("--db", "old.db", "--max-evaluations", 1, "--json").stdout)
    reasons = {found["id"]: found["reason"] for found in result["disqualified"]}
    assert list(reasons) == [101, 102, 103]
    assert "missed the threshold" in reasons[101] and "entry_raised" in reasons[102]
    assert "candidate_deterministic" in reasons[103]
    assert result["champion"]["id"] == 104 and result["champion"]["fitness"] == 9.8
    assert Path("old.champion.py").read_text() == LEAN


def test_no_champion_is_named_if_none_stands(search):
    Path("ghz.py").write_text(LEAN.replace("qc.h(0)", "qc.ry(__import__('random').random(), 0)"))
    done = search("--max-evaluations", 1)
    assert done.exit_code == 1 and done.stdout.startswith("No champion")
    assert not Path("ghz.seed0.champion.py").exists()


def test_a_program_with_nothing_to_edit_ends_at_once_with_its_warnings(search):
    Path("ghz.py").write_text("# EVOLVE-BLOCK-START\n# EVOLVE-BLOCK-END\n" + LEAN)
    done = search("-s", "target.kind=w")
    assert "the starting program" in done.stdout and "found nothing new" in done.stdout
    assert "Warning: No candidate was confirmed to meet the threshold." in done.stdout


def test_a_noisy_score_gets_students_interval(search):
    program = Path(__file__).parents[2] / "examples" / "discovery" / "tfim_ansatz.py"
    config = ["-e", "vqe_ground_state", "-s", "hamiltonian.n_qubits=3", "-s", "training.steps=5"]
    done = search("--time-limit", 1e-3, "--json", program=program, config=config)
    result = json.loads(done.stdout)
    fitnesses = [record["fitness"] for record in result["start"]["confirmations"]]
    expected = stats.ttest_1samp(fitnesses, 0).confidence_interval()
    assert result["start"]["fitness_ci95"] == pytest.approx(list(expected))
    assert result["stopped_by"] == "time_limit"
