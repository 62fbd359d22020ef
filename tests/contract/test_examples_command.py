"""`qassay examples` gives the manual's files, and replaces none of a user's."""

from typer.testing import CliRunner

from qassay_cli.main import app
from support.paths import ROOT


def test_the_examples_are_copied_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["examples"]).exit_code == 0
    table = tmp_path / "examples/iris/iris.csv"
    assert table.read_bytes() == (ROOT / "examples/iris/iris.csv").read_bytes()
    table.write_text("mine")
    again = CliRunner().invoke(app, ["examples"])
    assert (again.exit_code, table.read_text()) == (2, "mine")
    assert "File exists" in again.output
