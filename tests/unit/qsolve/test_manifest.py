"""The manifest's rules, and loading files that nobody has vouched for."""

import json
import math
import os
import socket

import pytest
import yaml
from pydantic import ValidationError

from qsolve import Manifest, WorkflowError, load_workflow
from qsolve._folder.files import MAX_DEPTH, MAX_YAML_BYTES, parse_json, parse_yaml
from qsolve._folder.manifest import explain
from qsolve.runner import validate_input
from support.toy_workflow import MANIFEST, METHODS, write_toy


def with_parameter(**parameter):
    return Manifest.model_validate(MANIFEST | {"parameters": [{"name": "x", **parameter}]})


def test_loading_resolves_the_root_and_fills_in_defaults(tmp_path, monkeypatch):
    root = write_toy(tmp_path)
    monkeypatch.chdir(tmp_path)
    loaded = load_workflow("toy")
    assert loaded.root == root.resolve()
    assert loaded.manifest.inputs.schema_path == "schemas/input.json"
    assert loaded.input_schema["required"] == ["weights"]
    assert loaded.output_schema["required"] == ["bits"]
    assert loaded.manifest.model_dump(exclude=set(MANIFEST)) == {
        "tags": [],
        "category": "",
        "objective": {"label": "Objective", "unit": "", "decimals": 4},
        "metric": {"kind": "relative_gap", "note": "", "tolerance": 0, "tolerance_abs": None},
        "targets": {"simulators": ["cpu"], "qpu": [], "min_qubits_qpu": None},
        "resources": {"timeout_s": 1800, "memory_mb": 4096, "network": "none"},
        "runtime": {"python": "3.12", "dependencies": "requirements.lock"},
    }


def test_a_dumped_manifest_loads_again():
    manifest = Manifest.model_validate(MANIFEST)
    assert Manifest.model_validate(manifest.model_dump()) == manifest


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"schema_version": 2}, "schema_version"),
        ({"name": "x"}, "name: must be 2 to 63"),
        ({"name": "-dash"}, "name: must be"),
        ({"name": "a" * 64}, "name: must be"),
        ({"name": "line\n"}, "name: must be"),
        ({"version": "1.0.0-rc1"}, "version: must be three integers"),
        ({"version": 1.0}, "version: must be text, got 1.0"),
        ({"tags": [True]}, "tags.0: must be text, got True (YAML reads a bare on"),
        ({"category": "c" * 61}, "category"),
        ({"entrypoint": "src/workflow.py"}, "entrypoint: must be a module and class"),
        ({"colour": "red"}, "colour: unknown key"),
        ({"outputs": {"schema_path": "x"}}, "outputs.schema_path: unknown key"),
        ({"objective": {"decimals": 11}}, "objective.decimals"),
        ({"metric": {"kind": "score"}}, "metric.kind"),
        ({"metric": {"tolerance": 1.5}}, "metric.tolerance"),
        ({"metric": {"tolerance_abs": -1}}, "metric.tolerance_abs"),
        ({"methods": METHODS[:1]}, "exactly one reference"),
        ({"methods": [*METHODS, METHODS[0] | {"id": "two"}]}, "exactly one quantum"),
        ({"methods": [*METHODS, METHODS[2]]}, "method ids must be unique"),
        ({"parameters": MANIFEST["parameters"] * 2}, "parameter names must be unique"),
        ({"envelope": {"max_qubits": 1001, "max_variables": 1}}, "envelope.max_qubits"),
        ({"envelope": {"max_qubits": 1}}, "envelope.max_variables"),
        ({"targets": {"qpu": ["other"]}}, "targets.qpu.0"),
        ({"resources": {"timeout_s": 0}}, "resources.timeout_s"),
        ({"resources": {"memory_mb": 255}}, "resources.memory_mb"),
        ({"resources": {"network": "open"}}, "resources.network"),
    ],
)
def test_a_broken_rule_is_named(change, cause):
    with pytest.raises(ValidationError) as caught:
        Manifest.model_validate(MANIFEST | change)
    assert cause in explain(caught.value)


INT = {"type": "int", "default": 2, "min": 1, "max": 3}
FLOAT = {"type": "float", "default": 0.5}
ENUM = {"type": "enum", "default": 1, "choices": [1, "two"]}
TEXT = {"type": "str", "default": "a", "min": 5}
BOOL = {"type": "bool", "default": True, "max": 0}


@pytest.mark.parametrize(
    ("parameter", "value"),
    [(INT, 1), (INT, 3), (FLOAT, 7), (ENUM, "two"), (TEXT, ""), (BOOL, False)],
)
def test_an_override_is_taken_unconverted(parameter, value):
    resolved = with_parameter(**parameter).resolve_params({"x": value})
    assert resolved == {"x": value}
    assert type(resolved["x"]) is type(value)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        *((INT, value) for value in (0, 4, 2.0, True, "2", None)),
        *((FLOAT, value) for value in (math.nan, math.inf, False, "0.5")),
        *((ENUM, value) for value in (True, "three")),
        (TEXT, 1),
        (BOOL, 1),
    ],
)
def test_defaults_and_overrides_get_the_same_check(parameter, value):
    with pytest.raises(ValueError, match="parameter 'x' must be"):
        with_parameter(**parameter).resolve_params({"x": value})
    with pytest.raises(ValidationError, match="parameter 'x' must be"):
        with_parameter(**parameter | {"default": value})


@pytest.mark.parametrize(
    "parameter", [INT | {"min": 4}, INT | {"max": math.inf}, ENUM | {"choices": []}]
)
def test_a_parameter_must_be_satisfiable(parameter):
    with pytest.raises(ValidationError):
        with_parameter(**parameter)


def test_an_unknown_override_is_listed():
    with pytest.raises(ValueError, match=r"^unknown parameters: \['y'\]$"):
        with_parameter(**INT).resolve_params({"y": 1})


def test_a_missing_manifest_differs_from_a_missing_schema(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no qsolve\.yaml"):
        load_workflow(tmp_path)
    with pytest.raises(ValueError, match=r"gone\.json is not a file"):
        load_workflow(write_toy(tmp_path, outputs={"schema": "gone.json"}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_load_the_same(tmp_path, encoding):
    root = write_toy(tmp_path)
    before = load_workflow(root)
    for name in ("qsolve.yaml", "schemas/input.json"):
        (root / name).write_text((root / name).read_text() + "\n", encoding, newline="\r\n")
    assert load_workflow(root) == before


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("1.5E3", 1500.0),
        ("-.5", -0.5),
        ("'1e-3'", "1e-3"),
        ("1.0.0", "1.0.0"),
        ("2026-01-02", "2026-01-02"),
        ("=", "="),
        ("off", False),
        ("{on: 1, 2: 3}", {"on": 1, "2": 3}),
        ("[&a {x: 1, y: 2}, {<<: *a, y: 3}]", [{"x": 1, "y": 2}, {"x": 1, "y": 3}]),
        ("[{<<: &a {<<: {x: 0}, x: 1}}, *a]", [{"x": 1}, {"x": 1}]),
    ],
)
def test_yaml_means_what_its_author_meant(text, value):
    assert parse_yaml(text.encode(), "file") == value


def chain(link, length):
    return "a0: &a0 [x]\n" + "".join(
        f"a{i + 1}: &a{i + 1} {link.replace('*', f'*a{i}')}\n" for i in range(length)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(chain("[*, *, *, *]", 60), "aliases expand", id="alias bomb"),
        pytest.param(chain("{<<: [*, *]}", 40), "aliases expand", id="merge bomb"),
        pytest.param(chain("[*]", MAX_DEPTH), "nested more than", id="deep by alias"),
        pytest.param("[" * 1_000_000, "nest", id="very deep"),
        pytest.param("- " * 200, "nested more than", id="deep"),
        pytest.param("#" * (MAX_YAML_BYTES + 1), "too large", id="large"),
        ("&a [*a]", "must follow"),
        ("a: 1\nb: 2\na: 3", "line 3: duplicate key 'a'"),
        ("a: 1\n\tb: 2", r"line 2: .* The line is '\\tb: 2'"),
        ("a:\xc2\xa01\nb: 2", "no-break space"),
        ("[a]: 1", "key must be plain text"),
        ("!!python/name:os.getcwd ''", "constructor"),
        ("!!set {a}", "no JSON form"),
        ("!!bool maybe", "maybe"),
        ("caf\xe9: 1", "Save it as UTF-8"),
    ],
)
def test_unusable_yaml_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=f"^file .*{cause}"):
        parse_yaml(text.encode("latin-1"), "file")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("[" * 100_000, "nested more than", id="very deep"),
        pytest.param("[" * 200 + "]" * 200, "nested more than", id="deep"),
        ('{"a": 1, "a": 2}', "duplicate key 'a'"),
        ("[NaN]", "no NaN"),
        ('{"a": 1,\n// b\n}', "line 2 .* at '// b"),
    ],
)
def test_unusable_json_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=f"^file .*{cause}"):
        parse_json(text.encode(), "file")


@pytest.mark.parametrize(
    "path", ["../outside.json", "schemas/../../outside.json", "{parent}/outside.json"]
)
def test_a_path_may_not_leave_the_folder(tmp_path, path):
    (tmp_path / "outside.json").write_text("{}")
    with pytest.raises(ValueError, match="leaves the workflow folder"):
        load_workflow(write_toy(tmp_path, outputs={"schema": path.format(parent=tmp_path)}))


@pytest.mark.parametrize("name", ["qsolve.yaml", "schemas", "schemas/input.json"])
def test_a_symbolic_link_is_not_followed(tmp_path, name):
    root = write_toy(tmp_path)
    (root / name).symlink_to((root / name).rename(tmp_path / "moved"))
    with pytest.raises(ValueError, match=f"{name} is a symbolic link"):
        load_workflow(root)


def test_a_named_pipe_is_not_waited_on(tmp_path):
    root = write_toy(tmp_path, outputs={"schema": "pipe"})
    os.mkfifo(root / "pipe")
    with pytest.raises(ValueError, match="pipe is not a file"):
        load_workflow(root)


@pytest.mark.parametrize(
    ("name", "text"), [("qsolve.yaml", yaml.dump([MANIFEST])), ("schemas/input.json", "true")]
)
def test_the_manifest_and_the_schemas_are_mappings(tmp_path, name, text):
    root = write_toy(tmp_path)
    (root / name).write_text(text)
    with pytest.raises(ValueError, match=r"dictionary|JSON object"):
        load_workflow(root)


def with_schema(tmp_path, schema):
    root = write_toy(tmp_path)
    (root / "schemas/input.json").write_text(json.dumps(schema))
    return load_workflow(root)


def test_a_remote_reference_is_never_fetched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        loaded = with_schema(tmp_path, {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/s"})
        with pytest.raises(WorkflowError, match="never fetched"):
            validate_input(loaded, {})
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("schema", "cause"), [({"$ref": "#"}, "back to itself"), ({"type": "thing"}, "malformed")]
)
def test_a_schema_that_cannot_be_applied_says_so(tmp_path, schema, cause):
    with pytest.raises(WorkflowError, match=cause):
        validate_input(with_schema(tmp_path, schema), {})


def test_the_dialect_follows_the_schema_and_is_otherwise_the_newest(tmp_path):
    schema = {"prefixItems": [{"type": "string"}]}
    with pytest.raises(WorkflowError, match=r"^Invalid input at 0: "):
        validate_input(with_schema(tmp_path, schema), [1])
    draft7 = schema | {"$schema": "http://json-schema.org/draft-07/schema#"}
    validate_input(with_schema(tmp_path, draft7), [1])


def test_formats_defaults_and_display_hints_have_no_effect(tmp_path):
    properties = {"a": {"format": "email", "x-ui": {"widget": "text"}}, "b": {"default": 1}}
    data = {"a": "no address"}
    validate_input(with_schema(tmp_path, {"properties": properties}), data)
    assert data == {"a": "no address"}
