"""What is public only grows. docs/reference/surface.txt lists it, and `make docs` adds to that."""

import pytest

import generate_docs
import qassay
from qassay_cli.main import app


def broken_lines():
    # A class's fields still hold under their old lines once it gains a public name.
    return sorted(generate_docs.frozen_surface() - generate_docs.current_surface(every_way=True))


def test_every_frozen_line_holds():
    kinds = {line.split()[0] for line in generate_docs.frozen_surface()}
    assert kinds == {"command", "grpc", "proto", "python", "websocket"}
    broken = "\n".join(broken_lines())
    assert not broken, f"Users rely on these, so restore them:\n{broken}"


def test_a_removed_command_and_a_changed_default_are_caught(monkeypatch):
    kept = [command for command in app.registered_commands if command.callback.__name__ != "doctor"]
    monkeypatch.setattr(app, "registered_commands", kept)
    monkeypatch.setitem(qassay.Client.run.__kwdefaults__, "seed", 1)
    monkeypatch.delitem(qassay.Client.run.__kwdefaults__, "target")
    assert {
        "command qassay doctor --json: a switch",
        "python qassay.Client.run(): needs folder, input",
        "python qassay.Client.run(seed): keyword, by default 0",
    } <= set(broken_lines())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(generate_docs, "FOLDER", tmp_path)
    monkeypatch.setattr(generate_docs, "SURFACE", tmp_path / "surface.txt")
    return tmp_path


def test_generating_keeps_old_lines_and_written_text(folder):
    (folder / "surface.txt").write_text("python qassay.gone: a value\n")
    stale = "Before\n<!-- generated: qsolve -->\nStale\n<!-- end generated -->\nAfter\n"
    (folder / "page.md").write_text(stale)
    assert "make docs" in generate_docs.main(["--check"])
    assert (folder / "page.md").read_text() == stale

    assert generate_docs.main([]) is None
    page = (folder / "page.md").read_text()
    assert page.startswith("Before\n") and page.endswith("\nAfter\n")
    assert "### qsolve init" in page and "Stale" not in page
    assert broken_lines() == ["python qassay.gone: a value"]
    assert generate_docs.main(["--check"]) is None
