"""`qsolve.lint` on folders in place."""

import dataclasses
import os
import re
import subprocess
import sys

import pytest

from qassay_lint.catalog import ALL_RULES, RULES
from qsolve import lint
from qsolve.lint import Finding, has_errors, lint_workflow, locked_modules
from support import lint_workflows as repo
from support.lint_workflows import AWS_KEY, CASES, CLEAN, NEAR_MISSES, TRIPS, Link, write
from support.paths import ROOT


def codes(root, changes=None):
    return [found.code for found in lint_workflow(write(root, changes))]


@pytest.mark.parametrize(("code", "words", "changes"), TRIPS, ids=[row[0] for row in TRIPS])
def test_a_fault_gives_its_code_and_cause(tmp_path, code, words, changes):
    [found] = lint_workflow(write(tmp_path, changes))
    assert (found.code, found.severity) == (code, {"E": "error", "W": "warning"}[code[0]])
    assert words in found.message


@pytest.mark.parametrize(("code", "changes"), NEAR_MISSES, ids=[row[0] for row in NEAR_MISSES])
def test_a_near_miss_is_clean(tmp_path, code, changes):
    assert lint_workflow(write(tmp_path, changes)) == []


def test_every_code_is_tripped_missed_titled_and_documented():
    manual = (ROOT / "docs" / "reference" / "workflow-lint.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"^\| ([EW]\d{3}) ", manual, re.MULTILINE))
    assert {row[0] for row in TRIPS} == {row[0] for row in NEAR_MISSES} == documented
    assert documented == ALL_RULES.keys() - RULES.keys()


@pytest.mark.parametrize(
    "name",
    [
        *(".env.local", "id_rsa", "id_ed25519.pub", "a.pem", "a.p12", "a.pfx", "a.key"),
        *(".netrc", "credentials.json", "tests/credentials-old.json"),
    ],
)
def test_each_secret_name(tmp_path, name):
    assert codes(tmp_path, {name: ""}) == ["E012"]


@pytest.mark.parametrize(
    "secret",
    [
        *(f"-----BEGIN {kind} PRIVATE KEY-----" for kind in ("RSA", "EC", "OPENSSH", "DSA")),
        *(f"gh{kind}_{'a1' * 15}" for kind in "pousr"),
        *(f"{kind}_{'a1' * 8}" for kind in ("sb_secret", "sk_live", "sk_test")),
        f"QSOLVE_IBM_TOKEN = '{'a1' * 15}'",
        f'qiskitApiToken: "{"a-_1" * 11}"',
        f'{{"ibm_quantum_token": "{"f" * 128}"}}',
    ],
    ids=lambda secret: secret[:6],
)
def test_each_kind_of_secret_is_found_and_never_quoted(tmp_path, secret):
    [found] = lint_workflow(write(tmp_path, {"notes.md": f"Notes\n\n{secret}\n"}))
    assert (found.code, found.path, found.line) == ("E013", "notes.md", 3)
    assert secret[-16:] not in found.message


def test_a_secret_file_gives_its_name_and_each_kind_in_it(tmp_path):
    assert codes(tmp_path, {".env": f"{AWS_KEY} {repo.PRIVATE_KEY}"}) == ["E012", "E013", "E013"]


@pytest.mark.parametrize(("manifest", "first"), [(None, "E001"), ("{", "E002")])
def test_without_a_manifest_only_links_and_size_are_also_reported(tmp_path, manifest, first):
    changes = {"qsolve.yaml": manifest, "a": Link("b"), "big": 21 << 20, ".env": "", CASES: None}
    assert codes(tmp_path, changes) == [first, "E010", "E011"]


def test_a_path_that_is_no_folder_has_no_manifest(tmp_path):
    for path in (tmp_path / "gone", write(tmp_path) / "README.md", "a\0b"):
        assert [found.code for found in lint_workflow(path)] == ["E001"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("qsolve.yaml", ["E002", "E010"]),
        ("in.json", ["E002", "E010"]),
        ("example.json", ["E010", "E023", "E056"]),
        ("src/workflow.py", ["E010", "E030"]),
        (CASES, ["E010", "E050"]),
    ],
)
def test_a_link_is_never_followed(tmp_path, name, expected):
    outside = write(tmp_path / "outside")
    assert codes(tmp_path / "root", {name: Link(str(outside / name))}) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("qsolve.yaml", ["E002"]),
        ("example.json", ["E023", "E056"]),
        ("src/helper.py", []),
        ("requirements.lock", []),
    ],
)
def test_a_pipe_is_never_opened(tmp_path, name, expected):
    os.mkfifo(write(tmp_path, {name: None}) / name)
    assert [found.code for found in lint_workflow(tmp_path)] == expected


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"huge.bin": 1 << 36}, "'huge.bin'"),
        (repo.padding(5001), "most of all in 'data'"),
        ({"a/" * 40 + "b": ""}, "nest 32 deep"),
    ],
    ids=["bytes", "files", "depth"],
)
def test_a_folder_far_over_the_limits_is_refused_unread(tmp_path, changes, words):
    [found] = lint_workflow(write(tmp_path, changes | repo.code("(")))
    assert found.code == "E011"
    assert words in found.message


def test_the_folders_above_the_workflow_do_not_matter(tmp_path):
    assert codes(tmp_path / ".venv" / "tests" / "w", repo.code("import torch")) == ["E040"]


FAULTY = {
    "qsolve.yaml": CLEAN["qsolve.yaml"].replace("MIT", "''"),
    "out.json": '{\n "properties": {\n  "a/b~": {\n   "pattern": "é"}},\n "type": 1}',
    "src/helper.py": "import os\nimport socket, torch\n\neval('é')\n",
    "src/broken.py": "a = 1\nb = (]\n",
    "example.json": '{\n"n": 1,,}',
    CASES: "cases:\n- name: a\n  input: {n: 1}\n- name: b\n  input: {n: 1}\n  target: ibm:x\n",
    "LICENSE": None,
}
PLACES = [
    ("E020", "out.json", 5),
    ("E021", "out.json#/properties/a~1b~0/pattern", 4),
    ("E023", "example.json", 2),
    ("E031", "src/broken.py", 2),
    ("E040", "src/helper.py", 2),
    ("W041", "src/helper.py", 2),
    ("W041", "src/helper.py", 4),
    ("E051", "qsolve.yaml", 6),
    ("W051", "", None),
    ("E058", CASES, 6),
]


@pytest.mark.parametrize(
    ("start", "newline"), [("", "\n"), ("", "\r\n"), ("\ufeff", "\n"), ("\ufeff", "\r\n")]
)
def test_findings_have_paths_and_lines_however_files_are_saved(tmp_path, start, newline):
    files = CLEAN | FAULTY
    saved = {name: text and start + text.replace("\n", newline) for name, text in files.items()}
    findings = lint_workflow(write(tmp_path, saved))
    assert [(found.code, found.path, found.line) for found in findings] == PLACES


@pytest.mark.parametrize(
    "text", [CLEAN["qsolve.yaml"].replace("1.0.0", "one"), "a: 1\nb: 2\nc: ]\nd: 3\n"]
)
def test_a_manifest_that_does_not_load_has_its_line(tmp_path, text):
    [found] = lint_workflow(write(tmp_path, {"qsolve.yaml": text}))
    assert (found.code, found.path, found.line) == ("E002", "qsolve.yaml", 3)


def test_a_flood_of_findings_is_cut_and_counted(tmp_path):
    findings = lint_workflow(write(tmp_path, repo.code("import torch\n" * 1200)))
    assert len(findings) == 1000
    assert findings[-1].message.endswith("Another 200 like it are not listed.")


def test_lint_executes_nothing_writes_nothing_and_imports_no_qiskit(tmp_path):
    trap = "import qiskit\nopen(__file__ + '.ran', 'w')\nclass Tiny: ..."
    root = write(tmp_path, dict.fromkeys(["src/__init__.py", "src/workflow.py", "setup.py"], trap))
    before = sorted(root.rglob("*"))
    script = "import sys, qsolve.lint as q; print(q.lint_workflow(sys.argv[1]), *sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script, root], text=True).split()
    assert (words[0], "qiskit" in words, sorted(root.rglob("*"))) == ("[]", False, before)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_locked_modules_are_import_names(tmp_path, encoding):
    lines = [
        "scikit-learn==1.5 \\",
        "    --hash=sha256:00",
        "    # via something",
        "PyYAML>=6 ; python_version > '3'",
        "Pillow",
        "ruamel.yaml[jinja2]==0.18",
        "my-lib @ file:///my.whl",
        "-r other.txt",
        "git+file:///repository",
    ]
    assert locked_modules(tmp_path) == frozenset()
    (tmp_path / "requirements.lock").write_text("\r\n".join(lines), encoding=encoding)
    assert locked_modules(tmp_path) == {"sklearn", "yaml", "PIL", "ruamel_yaml", "my_lib"}


def test_a_finding_is_frozen_and_its_dictionary_has_four_strings():
    found = Finding("warning", "W060", "text")
    assert found.as_dict() == {"severity": "warning", "code": "W060", "message": "text", "path": ""}
    assert dataclasses.replace(found, line=3).as_dict() == found.as_dict()
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.code = "E001"


def test_only_an_error_counts_as_one():
    warning, error = Finding("warning", "W060", ""), Finding("error", "E001", "")
    assert [has_errors(given) for given in ([], [warning], [warning, error])] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_FILES", 500),
        ("MAX_TOTAL_BYTES", 20_971_520),
        ("MAX_SCHEMA_BYTES", 262_144),
        ("MAX_TEXT_SCAN_BYTES", 1_048_576),
        ("SKIP_DIRS", "__pycache__ .git .venv .pytest_cache .ruff_cache .mypy_cache node_modules"),
        (
            "ALLOWED_MODULES",
            "qsolve numpy scipy sklearn qiskit qiskit_aer pyscf "
            "pydantic jsonschema yaml typer rich",
        ),
        ("RISKY_IMPORTS", "subprocess socket ctypes pickle marshal shelve multiprocessing"),
        ("RISKY_CALLS", "eval exec compile __import__"),
    ],
)
def test_the_constants_are_qsolves(name, value):
    assert getattr(lint, name) == (set(value.split()) if isinstance(value, str) else value)
