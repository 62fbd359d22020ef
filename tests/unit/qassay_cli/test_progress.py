"""A long wait is explained, even in a log."""

import threading

import pytest

from qassay_cli import progress
from qassay_cli.time_left import TimeLeft
from support.servers import wait_until


@pytest.fixture
def lines(monkeypatch):
    """Makes every wait a long one, and returns what is said of it."""
    said = []
    monkeypatch.setattr(progress.typer, "echo", lambda line, file: said.append(line))
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0)
    monkeypatch.setattr(progress, "_REPEAT_SECONDS", 0.01)
    return said


def test_a_long_wait_is_explained_without_a_terminal(lines):
    with progress.spinner("Scoring"):
        wait_until(lambda: len(lines) > 1)
    assert lines[0].startswith("Still scoring after ")
    assert ["A first run also compiles" in line for line in lines[:2]] == [True, False]


def test_a_long_job_gives_its_latest_step_as_text(lines):
    with progress.progress_bar() as show:
        wait_until(lambda: lines)
        show("scaling", 0.25, "8 qubits (a\x1b[2J)")
        wait_until(lambda: lines[-1].endswith("unknown. scaling, 25%: 8 qubits (a\\x1b[2J)"))
    assert lines[0].startswith("Still running the script after ")


def test_a_short_wait_says_nothing_and_leaves_no_thread(capsys):
    before = set(threading.enumerate())
    with progress.spinner("Scoring"), progress.progress_bar() as show:
        show("gradients", 0.5, "Sampling")
    assert capsys.readouterr() == ("", "")
    assert set(threading.enumerate()) <= before


def test_a_log_gets_the_first_estimate_without_waiting_its_turn(lines, monkeypatch):
    monkeypatch.setattr(progress, "_REPEAT_SECONDS", 1e6)
    monkeypatch.setattr(progress, "_POLL_SECONDS", 0.01)
    now = [0.0]
    with progress.progress_bar(left=TimeLeft(clock=lambda: now[0])) as show:
        wait_until(lambda: lines)
        show("training", 0.1, "Training")
        now[0] = 10.0
        show("training", 0.3, "Training")
        wait_until(lambda: len(lines) > 1)
    assert "time left unknown" in lines[0]
    assert "about 35 s left in this step. training, " in lines[1]
