"""Small workflows for lint's tests: a clean one, and changes that do or do not trip each code."""

import json
from pathlib import Path
from typing import NamedTuple

import yaml

MANIFEST = {
    "schema_version": 1,
    "name": "tiny",
    "version": "1.0.0",
    "family": "test",
    "summary": "Nothing much",
    "license": "MIT",
    "entrypoint": "src.workflow:Tiny",
    "inputs": {"schema": "in.json", "examples": ["example.json"]},
    "outputs": {"schema": "out.json"},
    "methods": [
        {"id": "circuit", "role": "quantum", "title": "Circuit"},
        {"id": "exact", "role": "reference", "title": "Exact"},
    ],
    "envelope": {"max_qubits": 2, "max_variables": 2},
}
CASES = "benchmarks/cases.yaml"
CLEAN = {
    "qsolve.yaml": yaml.safe_dump(MANIFEST, sort_keys=False),
    "in.json": '{"properties": {"n": {"type": "integer"}}, "required": ["n"]}',
    "out.json": "{}",
    "example.json": '{"n": 1}',
    "src/workflow.py": "class Tiny: ...\n",
    CASES: "cases:\n- {name: a, input_file: example.json}\n",
    "README.md": "# tiny\n",
    "LICENSE": "Do as you like.\n",
}

# Joined at run time, so that no scanner finds a secret in this file.
AWS_KEY = "AK" + "IA" + "Q7" * 8
PRIVATE_KEY = "-----BEGIN " + "PRIVATE KEY-----"


class Link(NamedTuple):
    target: str


def write(root: Path, changes: dict | None = None) -> Path:
    """Writes the clean workflow with changes: text, bytes, a size, a `Link`, or None to omit."""
    for name, content in (CLEAN | (changes or {})).items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            path.symlink_to(content.target)
        elif isinstance(content, int):
            with path.open("wb") as stream:
                stream.truncate(content)
        elif content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def manifest(**changes) -> dict:
    return {"qsolve.yaml": yaml.safe_dump(MANIFEST | changes, sort_keys=False)}


def schema(content) -> dict:
    return {"out.json": json.dumps(content)}


def code(text) -> dict:
    return {"src/helper.py": text}


def cases(*entries, **others) -> dict:
    return {CASES: yaml.safe_dump({"cases": list(entries), **others}, sort_keys=False)}


def case(name="a", **fields) -> dict:
    return {"name": name, "input": {"n": 1}, **fields}


def hardware(count=1, target="ibm:ibm_fez", **fields) -> dict:
    entries = [case(f"h{k}", target=target, **fields) for k in range(count)]
    return cases(case(), hardware_cases=entries) | manifest(targets={"qpu": ["ibm"]})


def shots(**fields) -> dict:
    return manifest(parameters=[{"name": "shots", "type": "int", "default": 10, **fields}])


def padding(file_count: int) -> dict:
    return {f"data/{k}": "" for k in range(file_count - len(CLEAN))}


def _example(path: str) -> dict:
    return manifest(inputs={"schema": "in.json", "examples": [path]})


def _input_file(path: str) -> dict:
    return cases({"name": "a", "input_file": path})


_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(60))
_DOUBLING = {f"d{k}": {"allOf": [{"$ref": f"#/definitions/d{k + 1}"}] * 2} for k in range(60)}
_SLOW = {"pattern": "^(a+)+$"}
_FREE_BYTES = (20 << 20) - sum(map(len, CLEAN.values()))
_FULL_SCHEMA = "x" * (256 * 1024 - len('{"title": ""}'))

# Each gives exactly one finding: its code, words of its message, and the change.
TRIPS = [
    ("E001", "no qsolve.yaml", {"qsolve.yaml": None}),
    ("E002", "colour: unknown key", manifest(colour="red")),
    ("E002", "not usable YAML", {"qsolve.yaml": "a: [1"}),
    ("E002", "mapping", {"qsolve.yaml": ""}),
    ("E002", "aliases expand", {"qsolve.yaml": _BOMB}),
    ("E002", "nest", {"qsolve.yaml": "[" * 100_000}),
    ("E002", "not usable YAML", {"qsolve.yaml": "name: \0"}),
    ("E002", "out.json", {"out.json": "{"}),
    ("E002", "nested", {"out.json": "[" * 100_000}),
    ("E002", "out.json", {"out.json": None}),
    ("E002", "leaves the workflow", manifest(outputs={"schema": "../out.json"})),
    ("E002", "lies in .venv", manifest(outputs={"schema": ".venv/s"}) | {".venv/s": "{}"}),
    ("E010", "symbolic link", {"data/link": Link("../example.json")}),
    ("E010", "symbolic link", {"up": Link("..")}),
    ("E010", "symbolic link", {"src/gone.py": Link("nowhere")}),
    ("E011", "has 501, most of all in 'data'", padding(501)),
    ("E011", "largest file is 'big.npy'", {"big.npy": _FREE_BYTES + 1}),
    ("E012", "secrets", {"config/.env": "A=1"}),
    ("E013", "AWS", {"notes.txt": f"{AWS_KEY}\n{AWS_KEY}"}),
    ("E013", "private key", {"tests/data.txt": PRIVATE_KEY}),
    ("E013", "AWS", {"long.txt": f"{AWS_KEY} " + "é" * (1 << 20)}),
    ("E020", "#/type", schema({"type": "numbr"})),
    ("E020", "/definitions/gone", {"in.json": '{"$ref": "#/definitions/gone"}'}),
    ("E020", "leads back to itself", {"in.json": '{"$ref": "#"}'}),
    ("E020", "#/properties/\\ud800", schema({"properties": {"\ud800": 1}})),
    ("E021", "'pattern'", schema({"items": [{"pattern": "("}]})),
    ("E021", "'patternProperties'", schema({"patternProperties": {"pattern": {}}})),
    ("E021", "'regex'", schema({"properties": {"default": {"format": "regex"}}})),
    ("E021", "nothing is fetched", {"in.json": '{"$ref": "other.json#/a"}'}),
    ("E021", "nothing is fetched", schema({"$ref": "https://example.invalid/s.json"})),
    *(
        (
            "E021",
            "'pattern'",
            {
                "in.json": json.dumps({"default": _SLOW, "properties": {"n": text}}),
                "example.json": json.dumps({"n": "a" * 80 + "!"}),
            },
        )
        for text in (
            _SLOW,
            {"$ref": "#/d%65fault"},
            {"$id": "urn:inner", "examples": [_SLOW], "allOf": [{"$ref": "#/examples/0"}]},
        )
    ),
    ("E022", "262,145", schema({"title": _FULL_SCHEMA + "x"})),
    (
        "E022",
        "references",
        {"in.json": json.dumps({"definitions": _DOUBLING | {"d60": {}}, **_DOUBLING["d0"]})},
    ),
    ("E023", "at n: 'x' is not of type", _example("e.json") | {"e.json": '{"n": "x"}'}),
    ("E023", "not usable JSON", _example("e.json") | {"e.json": b"\0\1\2"}),
    ("E023", "not a file", _example("gone.json")),
    ("E023", "not a file", _example("a\0b")),
    ("E023", "leaves the workflow", _example("../example.json")),
    ("E023", "leaves the workflow", _example("/example.json")),
    ("E023", "lies in .git", _example(".git/e.json") | {".git/e.json": '{"n": 1}'}),
    ("E024", "inputs.examples", manifest(inputs={"schema": "in.json"})),
    ("E025", "100,000", shots()),
    ("E025", "100,000", shots(max=100_001)),
    ("E025", "100,000", shots(default=100_001)),
    ("E030", "neither the root nor src/", manifest(entrypoint="src.gone:Tiny")),
    ("E030", "no top-level", {"src/workflow.py": "if True:\n    class Tiny: ..."}),
    ("E030", "no top-level", {"src/workflow.py": "from .other import Tiny"}),
    ("E031", "does not parse", {"src/workflow.py": "class Tiny("}),
    ("E031", "UTF-8", code(b"# coding: latin-1\n'\xe9'")),
    ("E031", "null bytes", code("a = 1\0")),
    ("E031", "parse", code("(" * 100_000)),
    ("E031", "parse", code("-" * 100_000 + "1")),
    ("E031", "parse", code("1" + "+1" * 50_000)),
    ("E040", "pandas", code("from pandas.io import a, b")),
    (
        "E040",
        "torch",
        code("def f():\n try: pass\n except E:\n  match 1:\n   case _: import torch"),
    ),
    ("E040", "qiskit_ibm_runtime", {"tests.py": "import os, qiskit_ibm_runtime as r"}),
    ("E040", "deep", code("import deep") | {"src/a/deep.py": ""}),
    ("W041", "multiprocessing", code("import multiprocessing.pool")),
    ("W041", "eval()", code("x = [f'{eval(t)}' for t in ()]")),
    ("W041", "exec()", code("\uff45xec('')")),
    ("W041", "__import__()", code("__import__('os')")),
    ("W042", "cv2", code("import cv2") | {"requirements.lock": "OpenCV-Python==4.1"}),
    ("W043", "import_module", code("import importlib\nimportlib.import_module('os')")),
    ("W043", "__import__", code("a.b.__import__('os')")),
    ("E050", CASES, {CASES: None}),
    ("E051", "blank", manifest(license=" ")),
    ("W051", "COPYING", {"LICENSE": None, "src/LICENSE": ""}),
    ("W052", "min_qubits_qpu", manifest(targets={"min_qubits_qpu": 0})),
    ("E052", "not usable YAML", {CASES: "cases: [a"}),
    ("E052", "aliases expand", {CASES: _BOMB}),
    ("E052", "must be a list", cases(case(), hardware_cases="many")),
    ("E052", "sed: unknown key", hardware(sed=1)),
    ("E052", "not 'fake:fez'", hardware(target="fake:fez")),
    ("E052", "not None", hardware(target=None)),
    ("E052", "needs a target", hardware(target="ibm:" + "x" * 61)),
    ("E053", "4 hardware cases", hardware(4)),
    ("E054", "targets.qpu", hardware() | manifest()),
    ("E055", "mapping", {CASES: "- name: a"}),
    ("E055", "must be a list", {CASES: "cases: {name: a}"}),
    ("E055", "expect.gap: unknown key", cases(case(expect={"gap": 0}))),
    ("E055", "Entry 2", cases(case(), 3)),
    ("E055", "no input", cases({"name": "a"})),
    ("E056", "leaves the workflow", _input_file("/example.json")),
    ("E056", "'..'", _input_file("src/../example.json")),
    ("E056", "not a file", _input_file("gone.json")),
    ("E056", "not usable JSON", _input_file("README.md")),
    ("E056", "JSON object", _input_file("list.json") | {"list.json": "[]"}),
    ("E057", "'a'", cases(case(), case())),
    ("E057", "'a'", hardware() | cases(case(), hardware_cases=[case(target="ibm:x")])),
    ("E058", "hardware_cases", cases(case(target="ibm:ibm_fez"))),
    ("E059", "'n' is a required", cases(case(input={}))),
    ("E059", "'n' is a required", _input_file("out.json")),
    ("E059", "'h0'", hardware(input={"n": 0.5})),
    ("W060", "README.md", {"README.md": None}),
]

# Each comes close to a code, and gives no finding.
NEAR_MISSES = [
    ("E001", {}),
    ("E002", manifest(outputs={"schema": "./in.json"})),
    ("E010", {".venv/bin/python": Link("nowhere"), "src/node_modules": Link("..")}),
    ("E011", padding(500) | {".git/pack": 40 << 20}),
    ("E011", {"big.npy": _FREE_BYTES}),
    ("E012", dict.fromkeys([".env.example", ".env.sample", ".env.template", "a.key/b"], "")),
    ("E012", dict.fromkeys([".envrc", "keys.py", "my_credentials.json", "a.keys"], "")),
    ("E013", {f"a.{end}": AWS_KEY for end in ("png", "jpg", "gif", "pdf", "zip", "npy", "npz")}),
    ("E013", {"binary": b"\xff " + AWS_KEY.encode(), "late.txt": " " * (1 << 20) + AWS_KEY}),
    ("E013", {"a": f"{AWS_KEY[:-1]} AAAA{AWS_KEY} task_test_{'a' * 16} laughs_{'a' * 30}"}),
    ("E013", {"a": 'IBM_TOKEN = "<paste-your-token-from-the-dashboard-here>"'}),
    ("E013", {"a": f"ibm_token = '{'a' * 29}'\nibm and token = '{'a' * 30}'"}),
    ("E013", {"a": "ibm" * 300_000, "b": "ibmtoken" + " " * 900_000, "c": "token='" * 140_000}),
    ("E020", schema({"type": ["number", "null"], "x-ui": {"widget": "table"}})),
    ("E021", schema({key: {"pattern": {}, "$ref": {}} for key in ("properties", "definitions")})),
    ("E021", schema({"$defs": {"pattern": {}}, "dependencies": {"pattern": ["format"]}})),
    ("E021", schema({"const": _SLOW, "default": _SLOW, "enum": [_SLOW], "examples": [_SLOW]})),
    ("E021", schema({"required": ["pattern"], "format": "date", "items": {"$ref": "#"}})),
    ("E022", schema({"title": _FULL_SCHEMA})),
    ("E022", {"out.json": "{" + " " * 300_000 + "}"}),
    ("E023", _example("./src/../example.json")),
    ("E024", manifest(outputs={"schema": "out.json", "examples": ["unused.json"]})),
    ("E025", shots(default=100_000, max=100_000)),
    ("E025", shots(type="float")),
    ("E025", shots(name="train_shots")),
    ("E030", manifest(entrypoint="workflow:Tiny")),
    ("E030", manifest(entrypoint="qsolve.anything:Tiny")),
    ("E030", manifest(entrypoint="pkg:Tiny") | {"pkg/__init__.py": "A = Tiny = object"}),
    ("E030", {"src/workflow.py": "def Tiny(input, params): ..."}),
    ("E031", {"tests/broken.py": "(", "src/tests/old.py": b"\xe9", "notes.txt": "("}),
    ("E031", code("\ufeff'é \\d'\r\nx = 1 is 1\r\n")),
    ("E031", code(f"x = '{'a' * 3_000_000}'")),
    ("E040", code("from __future__ import annotations\nimport os.path, sklearn.svm, yaml")),
    ("E040", code("from . import a\nfrom .pandas import b\n'import torch'\n# import torch")),
    ("E040", code("import src.a, workflow, top, pkg") | {"top.py": "", "src/pkg/a.py": ""}),
    ("E040", {"tests/test_a.py": "import pytest, subprocess", ".venv/a.py": "import torch"}),
    ("W041", code("import re\nre.compile('a')\nmodel.eval()\nevaluate(compile)")),
    ("W042", code("import numpy") | {"requirements.lock": "numpy==2.0\npandas==2.2"}),
    ("W043", code("from importlib import import_module\nimport_module('os')")),
    ("E050", {CASES: ""}),
    ("E051", manifest(license="Proprietary")),
    *(("W051", {"LICENSE": None, name: ""}) for name in ("LICENSE.md", "LICENSE.txt", "COPYING")),
    ("W052", manifest(targets={"min_qubits_qpu": None})),
    ("E052", hardware(target="ibm:" + "x" * 60)),
    ("E053", hardware(3)),
    ("E054", cases(case(), hardware_cases=[])),
    ("E055", cases(case(), notes="Other keys are ignored", hardware_cases=None)),
    ("E056", cases(case(input_file="unused.json"))),
    ("E057", cases(case("a"), case("A"))),
    ("E058", cases(case(target="fake:fez@1.6"))),
    ("E059", cases(case(input={"n": 2, "other": "x"}))),
    ("W060", {"README.md": ""}),
]
