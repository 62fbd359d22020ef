"""`qassay search`, on a server that loses its runners."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qassay import Client
from qassay_cli.main import app

GHZ = str(Path(__file__).parents[2] / "examples" / "discovery" / "ghz.py")


@pytest.mark.parametrize("lost_stage", ["screen", "confirm"])
@pytest.mark.parametrize("outage_calls", [1, 1000], ids=["brief", "lasting"])
def test_a_servers_fault_is_not_held_against_a_candidate(
    server, tmp_path, monkeypatch, lost_stage, outage_calls
):
    evaluate_many, remaining = Client.evaluate_many, [outage_calls]

    def without_runners(client, programs, *arguments, on_record, stage, **options):
        is_lost = remaining[0] > 0 and (stage == lost_stage or remaining[0] < outage_calls)
        remaining[0] -= is_lost
        failure = {"stage": "score", "code": "manager_error", "message": "No runner is left."}

        def report(index, record):
            lost = record.model_dump() | {"status": "failed", "fitness": None, "failure": failure}
            on_record(index, type(record).model_validate(lost) if is_lost else record)

        return evaluate_many(client, programs, *arguments, on_record=report, stage=stage, **options)

    monkeypatch.setattr(Client, "evaluate_many", without_runners)
    database = tmp_path / "search.db"
    arguments = [GHZ, "-s", "target.kind=ghz", "-s", "target.n_qubits=3", "--max-evaluations=4"]
    arguments += ["--json", f"--db={database}", f"--server={server.grpc_address}"]
    done = CliRunner().invoke(app, ["search", *arguments], env={"QASSAY_TOKEN": server.token})
    if outage_calls == 1:
        assert done.exit_code == 0 and "manager_error" not in done.stdout
        assert json.loads(done.stdout)["start"]["fitness"]
    else:
        assert done.exit_code == 1 and "No runner is left" in done.stderr
    assert b"manager_error" not in database.read_bytes()
