"""Runs every `sh`, `console` and `python` block of the manual.

Each page gets a scratch folder with a copy of examples/; a workflow's README starts in that
workflow. Its blocks run in order, in one shell and one Python session. Every command must exit
with 0. In a `console` block, commands follow `$ `, and the lines below each are checked against
its output. A `python` block that starts with `>>>` is a doctest.

A comment on its own line before a block, which readers do not see, changes that:

    <!-- test: skip, needs a GPU -->   Not run, for that reason. Flags and make targets are checked.
    <!-- test: exit 1 -->              Its last command exits with 1.
    <!-- test: exit 1 from lint -->    Its commands that hold the text `lint` do.
    <!-- test: file ansatz.py -->      Written to that file, and not run.
    <!-- test: output -->              It shows what the block before it printed.
    <!-- test: run COMMAND -->         A hidden `sh` block, to set up or to use a `file`.

Shown output is an excerpt: it may start and end anywhere, spacing is ignored, and `...` or `…`
is a gap.

To be quick and to touch nothing else:

- Commands and clients that name no server use the tests' warm one, unless the command has a
  QASSAY_ setting. `localhost:9770` and `localhost:9742` are that server, and QASSAY_TOKEN is set.
- On a page that runs `qassay serve`, they are that server instead, on free ports. It runs as if in
  another terminal, until the next block that starts one or the page's end, and must stop cleanly.
- A command that only reads an example is run once, however many pages show it.
- `qassay search` stops after 24 evaluations, unless it has `--max-evaluations`.
- A block with grpcurl is passed over if grpcurl is not on PATH.
- make, installers, git, cluster tools and other hosts are refused. Mark those blocks `skip`.

For one page: `pytest tests/docs -k lint.md`.
"""

import pytest

from support.manual.pages import Page, manual
from support.manual.running import run_page, shows


@pytest.mark.parametrize("page", manual(), ids=lambda page: page.name)
def test_the_page_works_as_written(page, tmp_path, server):
    run_page(page, tmp_path, server)


def fenced(language, text, note=""):
    return f"<!-- test: {note} -->\n" * bool(note) + f"```{language}\n{text}\n```\n\n"


def run_text(text, folder, server):
    (folder / "page.md").write_text(text)
    run_page(Page(folder / "page.md", folder), folder, server)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (fenced("sh", "false\ntrue"), "page.md:1: false\nexited 1, not 0"),
        (fenced("sh", "false | cat"), "exited 1, not 0"),
        (fenced("sh", "echo 'open"), "Bash cannot read"),
        (fenced("sh", "true", "exit 1"), "exited 0, not 1"),
        (fenced("sh", "false\nfalse", "exit 1"), "exited 1, not 0"),
        (fenced("sh", "false", "exit 1 from lint"), "No command has 'lint'"),
        (fenced("sh", "qassay analyze missing.py"), "exited 2, not 0"),
        (fenced("sh", "qassay serve nothing"), "exited 2, not 0"),
        (fenced("sh", "true && make no-such-target"), "was not run"),
        (fenced("sh", "echo grpcs://lab.example.org:9770"), "was not run"),
        (fenced("sh", "echo lab:9770"), "was not run"),
        (fenced("console", "$ echo 0.51\n0.5"), "The page shows"),
        (fenced("python", "print(1)") + fenced("", "2", "output"), "page.md:6: The page shows"),
        (fenced("python", "circuit.draw()"), "'circuit' is not defined"),
        (fenced("python", ">>> 1 + 1\n3"), "Expected:"),
        (fenced("bash", "false"), "mark the block"),
        (fenced("", "qassay doctor"), "mark the block"),
        (fenced("sh", "false", "skip"), "how to write a note"),
        (fenced("sh", "false", "ignore this"), "how to write a note"),
        ("<!-- test: skip, why -->\nProse.\n", "right before its block"),
        ("<!-- test: run false -->\n", "exited 1, not 0"),
    ],
)
def test_a_broken_page_fails(text, fault, tmp_path, server):
    with pytest.raises(AssertionError, match=fault):
        run_text(text, tmp_path, server)


def test_files_variables_and_names_last_through_a_page(tmp_path, server):
    blocks = [
        fenced("text", "kept", "file notes/a.txt"),
        fenced("sh", "cd notes\nexport WORD=$(cat \\\n  a.txt)\ncat > b.txt <<END\n$WORD too\nEND"),
        fenced("sh", "false", "skip, a control"),
        fenced("sh", "false\ntrue", "exit 1 from false"),
        fenced("python", "import os\nfrom pathlib import Path\nword = os.environ['WORD']"),
        fenced("python", "Path('c.txt').write_text(word + Path('b.txt').read_text())"),
    ]
    run_text("".join(blocks), tmp_path, server)
    assert (tmp_path / "work/notes/c.txt").read_text() == "keptkept too\n"


@pytest.mark.parametrize(
    ("shown", "is_shown"),
    [
        ("variance 0.042", True),
        ("Mean variance ... (exact)", True),
        ("0.04… (exact)", True),
        ("variance 0.04", False),
        ("042 (exact)", False),
        ("Mean (exact)", False),
        ("(exact) ... Mean", False),
    ],
)
def test_shown_output_is_an_excerpt(shown, is_shown):
    assert shows(shown, "Mean  variance\n  0.042 (exact)\n") == is_shown
