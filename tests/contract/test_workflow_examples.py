"""The scaffold and the example workflows pass `qsolve check` and their own tests."""

import subprocess
import sys
from pathlib import Path

import pytest

from qsolve._scaffold import create
from qsolve.benchmark import run_benchmarks
from qsolve.lint import lint_workflow
from qsolve.manifest import load_workflow

EXAMPLES = Path(__file__).parents[2] / "examples" / "workflows"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    demo = create("demo", "A demonstration", tmp_path_factory.mktemp("scaffold"))
    return {folder.name: folder for folder in (demo, *EXAMPLES.iterdir())}


@pytest.mark.parametrize("name", ["demo", "ising-chain-energy", "spread-out-sites"])
def test_it_has_no_finding_and_passes_every_gate_without_raising_a_doubt(folders, name):
    assert lint_workflow(folders[name]) == []
    report = run_benchmarks(folders[name])
    assert [case.error for case in report.cases if not case.passed] == []
    assert [gate.passed for gate in report.gates] == [True] * 8
    warnings = [*report.warnings, *(text for case in report.cases for text in case.warnings)]
    # A ring of qubits needs swaps on a device, and the runner says so.
    assert [text for text in warnings if "routing" not in text] == []


def test_their_own_tests_pass(folders, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --import-mode=importlib")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-c", "pytest.ini", *folders.values()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout


def test_the_scaffold_has_qsolves_names_and_bounds(folders):
    manifest = load_workflow(folders["demo"]).manifest
    assert manifest.entrypoint == "src.workflow:Qubo"
    assert manifest.inputs.examples == ["examples/qubo_5.json"]
    assert manifest.envelope.max_variables == 12
    assert [method.id for method in manifest.methods] == ["qaoa", "exhaustive", "annealing"]
    assert [(p.name, p.default, p.min, p.max) for p in manifest.parameters] == [
        ("layers", 2, 1, 6),
        ("shots", 4000, 100, 20_000),
        ("optimizer_iters", 60, 5, 300),
    ]


@pytest.mark.parametrize(
    ("name", "summary", "markdown"),
    [
        ("no", "yes", "yes"),
        ("12", 'a: "b"\nlicense: $name é 🙂', 'a: "b" license: \\$name é 🙂'),
        ("1e3", "# <b>[x](y)</b> *z*", r"\# \<b\>\[x\](y)\</b\> \*z\*"),
        ("null", "- 1.5 or 2.", r"\- 1.5 or 2."),
        ("a-b", "1. first\x85\\", r"1\. first \\"),
    ],
)
def test_a_name_and_a_summary_stay_text(tmp_path, name, summary, markdown):
    root = create(name, summary, tmp_path / "new" / "parent")
    manifest = load_workflow(root).manifest
    assert (manifest.name, manifest.summary, manifest.license) == (name, summary, "MIT")
    assert (root / "README.md").read_text(encoding="utf-8").splitlines()[2] == markdown


@pytest.mark.parametrize("name", ["a", "-ab", "Demo", "my_flow", "../up", "demo\n", "a" * 64])
def test_a_name_that_is_no_slug_writes_nothing(tmp_path, name):
    with pytest.raises(ValueError, match="lower-case letters"):
        create(name, "", tmp_path / "parent")
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(tmp_path):
    (tmp_path / "demo").mkdir()
    with pytest.raises(FileExistsError, match="already exists"):
        create("demo", "", tmp_path)
    assert not list((tmp_path / "demo").iterdir())
