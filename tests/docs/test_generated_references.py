"""`make docs` rewrites the generated part of a page, and `make check` notices a stale one."""

import generate_docs


def test_generating_keeps_the_written_text(tmp_path, monkeypatch):
    monkeypatch.setattr(generate_docs, "FOLDER", tmp_path)
    stale = "Before\n<!-- generated: qsolve -->\nStale\n<!-- end generated -->\nAfter\n"
    (tmp_path / "page.md").write_text(stale)
    assert "make docs" in generate_docs.main(["--check"])
    assert (tmp_path / "page.md").read_text() == stale

    assert generate_docs.main([]) is None
    page = (tmp_path / "page.md").read_text()
    assert page.startswith("Before\n") and page.endswith("\nAfter\n")
    assert "### qsolve init" in page and "Stale" not in page
    assert generate_docs.main(["--check"]) is None
