"""A long wait for a score is explained, even in a log."""

from qassay_cli import candidates
from servers import wait_until


def test_a_long_wait_is_explained_without_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(candidates, "_SILENT_SECONDS", 0)
    with candidates.explained_spinner("Scoring"):
        wait_until(lambda: "Still scoring. A first run also compiles" in capsys.readouterr().err)


def test_a_short_wait_says_nothing(capsys):
    with candidates.explained_spinner("Scoring"):
        pass
    assert capsys.readouterr() == ("", "")
