"""Times the lint of a workflow with 500 files, in place and through a warm lint service.

    make bench BENCH=workflow_lint

The workflow is the scaffold, filled up with this project's own modules, pages and protos. The exit
status is 1 if either median is over 2 s, or if the two routes disagree.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import qassay
from harness import alternate, timed
from qsolve._scaffold import create
from qsolve.lint import MAX_FILES, lint_workflow

TARGET_SECONDS = 2
PROJECT = Path(__file__).resolve().parents[1]
SOURCES = ("libs/qassay_engine/**/*.py", "libs/qsolve/**/*.py", "docs/**/*.md", "protos/**/*.proto")


def build(parent: str) -> Path:
    root = create("large", "As many files as a workflow may have", parent)
    missing = MAX_FILES - sum(path.is_file() for path in root.rglob("*"))
    sources = itertools.cycle(sorted(path for glob in SOURCES for path in PROJECT.glob(glob)))
    for index, source in zip(range(missing), sources, strict=False):
        # Renamed so that imports among these modules count as the workflow's own.
        copy = root / "src" / f"part{index // 25}" / f"file{index}{source.suffix}"
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(source.read_bytes().replace(b"qassay_engine", b"src"))
    return root


def main() -> int:
    with tempfile.TemporaryDirectory() as parent, qassay.Client() as client:
        root = build(parent)
        python = [path.read_bytes().count(b"\n") for path in root.rglob("*.py")]
        print(f"{MAX_FILES} files, {len(python)} of them Python with {sum(python):,} lines")
        agree = lint_workflow(root) == client.lint_workflow(root)
        medians = alternate(
            lambda: timed(lambda: lint_workflow(root), time.perf_counter),
            lambda: timed(lambda: client.lint_workflow(root), time.perf_counter),
            rounds=5,
        )
    for route, seconds in zip(("in place", "through the service"), medians, strict=True):
        verdict = "ANSWERS DIFFER" if not agree else "met" if seconds < TARGET_SECONDS else "MISSED"
        print(f"{route:22}{seconds:6.2f} s   target {TARGET_SECONDS} s: {verdict}")
    return not agree or max(medians) >= TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(main())
