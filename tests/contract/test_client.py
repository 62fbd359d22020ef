import asyncio
import inspect
import json
import re
from pathlib import Path

import numpy as np
import psutil
import pytest
from pydantic import BaseModel
from qiskit.quantum_info import SparsePauliOp

import qassay
from qassay._calls.analyze import build_request
from support.engine_inputs import hea

SAVED = Path(__file__).parent.parent / "saved"


@pytest.fixture
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as connected:
        yield connected


def test_a_circuit_needs_no_server_even_inside_an_event_loop():
    async def notebook_cell():
        return qassay.analyze(hea(3, 1, None, ("ry",)), SparsePauliOp("IZZ", 2))

    # Not their children too, since the shared server may still be ending an earlier test's workers.
    before = set(psutil.Process().children())
    found = asyncio.run(notebook_cell())
    assert [p.variance for p in found.gradients.per_parameter] == [1, 1, 0]
    assert repr(found).startswith("Gradients are healthy")
    assert set(psutil.Process().children()) <= before


def test_every_result_has_a_typed_view(client):
    steps = []
    example = Path(__file__).parents[2] / "examples" / "ising_ansatz.py"
    found = client.analyze(example, analyses=[], progress=lambda *step: steps.append(step))
    assert len(found.completed) == 6
    for name in found.completed:
        view = getattr(found, name)
        assert isinstance(view, BaseModel)
        assert (
            json.loads(view.model_dump_json(exclude_unset=True)) == found.to_json()["results"][name]
        )
    assert all(name in found.completed and 0 <= fraction <= 1 for name, fraction, _ in steps)


def test_a_missing_result_raises_its_reason(client):
    found = client.analyze(hea(2, 1), analyses=["gradients", "scaling"])
    with pytest.raises(qassay.QassayError, match="Send a script"):
        _ = found.scaling
    with pytest.raises(qassay.QassayError, match="did not run"):
        _ = found.lie


@pytest.mark.parametrize(
    ("ansatz", "options", "code"),
    [
        (hea(2, 1).assign_parameters([0] * 4), {}, "no_parameters"),
        (42, {}, "no_circuit"),
        ("no/such/file.py", {}, "invalid_request"),
        (hea(2, 1), {"analyses": ["gradient"]}, "unknown_analysis"),
        (hea(2, 1), {"settings": {"landscape": {"resolutoin": 20}}}, "invalid_request"),
        (hea(2, 1), {"params": {"n": 2}}, "invalid_request"),
    ],
)
def test_mistakes_raise_one_kind_of_error(client, ansatz, options, code):
    with pytest.raises(qassay.QassayError) as failure:
        client.analyze(ansatz, **options)
    assert failure.value.code == code


@pytest.mark.parametrize(
    ("ansatz", "options", "words"),
    [
        ("vqe.ipynb", {}, "Cannot read vqe.ipynb"),
        (hea(2, 1), {"settings": {"steps": 10}}, "Choose from training.steps.$"),
    ],
)
def test_a_mistake_says_what_to_do_instead(client, ansatz, options, words):
    with pytest.raises(qassay.QassayError, match=words):
        client.analyze(ansatz, **options)


@pytest.mark.parametrize("widths", [range(3, 5), np.arange(3, 5)])
def test_all_and_any_sequence_of_widths_are_taken(widths):
    options = {"analyses": "all", "settings": {"scaling": {"qubits": widths}}}
    request = build_request(hea(2, 1), None, options)
    assert (request.analyses, request.settings.scaling.qubit_counts) == ([1, 2, 3, 4, 5, 6], [3, 4])


def test_a_misspelt_argument_is_not_ignored(client):
    with pytest.raises(TypeError, match="sample"):
        client.analyze(hea(2, 1), sample=4096)
    with pytest.raises(TypeError, match=r"compare\(\) has no argument 'sample'"):
        client.compare([hea(2, 1), hea(2, 2)], sample=4096)


def test_what_a_public_call_returns_can_be_imported_and_all_is_documented():
    public = [getattr(qassay, name) for name in qassay.__all__]
    ours = [one for one in public if one.__module__.startswith("qassay.")]
    assert all(one.__doc__ for one in ours)
    for name, method in inspect.getmembers(qassay.Client, inspect.isfunction):
        if not name.startswith("_"):
            assert method.__doc__
            returned = re.findall(r"\b[A-Z]\w+", str(method.__annotations__["return"]))
            assert set(returned) <= {*qassay.__all__, "None", "Any"}


def test_a_wrong_token_is_refused(server):
    with pytest.raises(qassay.QassayError) as failure:
        qassay.Client(server.grpc_address, token="x" * 32).analyze(hea(2, 1))
    assert failure.value.code == "unauthenticated"


def test_a_saved_result_loads_whole(client, tmp_path):
    found = client.analyze(hea(2, 2), analyses=["gradients", "landscape"])
    found.save(tmp_path / "result.json")
    assert qassay.Analysis.load(tmp_path / "result.json").to_json() == found.to_json()


def test_format_version_1_still_opens():
    found = qassay.Analysis.load(SAVED / "analysis_v1.json")
    assert len(found.completed) == 6
    assert found.scaling.points[0].n_qubits == 2
    assert "ansatz.rz(turn[k], qubit)" in repr(found)
    assert re.search(r"Engine +Pauli propagation\n {17}The circuit", repr(found))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [('{"format_version": 2}', "Upgrade"), ("[]", "not a saved analysis"), ("{", "not a saved")],
)
def test_other_files_are_refused(tmp_path, content, complaint):
    (tmp_path / "other.json").write_text(content)
    with pytest.raises(qassay.QassayError, match=complaint):
        qassay.Analysis.load(tmp_path / "other.json")


@pytest.mark.parametrize("kind", [qassay.Analysis, qassay.Comparison])
def test_a_missing_file_raises_the_one_kind_of_error(tmp_path, kind):
    with pytest.raises(qassay.QassayError, match="Cannot read"):
        kind.load(tmp_path / "absent.json")
