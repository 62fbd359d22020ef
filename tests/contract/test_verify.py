import copy
import json

import numpy as np
import pytest
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.circuit.library import RYGate, efficient_su2
from qiskit.quantum_info import random_unitary

import qassay
from qassay._verify.matching import MessageMatch
from support.sample_results import (
    PRODUCT_SCRIPT,
    SAVED,
    analyze,
    client_of,
    compared,
    edited,
    marked_up,
    once,
)


@once
def sampled(server):
    code = PRODUCT_SCRIPT + "qc.rz(ParameterVector('idle', 1)[0], 0)\n"
    return analyze(server, code, "Z0 Z1", method="sampling", samples=32, params={"n_qubits": 3})


@pytest.fixture
def verify(server, tmp_path):
    def run(result, edit=None):
        with client_of(server) as client:
            return client.verify(edited(result, edit, tmp_path / "r.json") if edit else result)

    return run


def paths(verification):
    return [difference.path for difference in verification.differences]


def put(*keys, value):
    def edit(data):
        for key in keys[:-1]:
            data = data[key]
        data[keys[-1]] = value(data[keys[-1]]) if callable(value) else value

    return edit


def leaves(data, path=()):
    if not isinstance(data, dict | list):
        yield path, data
        return
    # The ends of an array stand for the rest.
    items = data.items() if isinstance(data, dict) else list(enumerate(data))[:: len(data) - 1 or 1]
    for key, value in items:
        yield from leaves(value, (*path, key))


def match(saved, rerun, **options):
    return MessageMatch(saved, rerun, **{"other_software": False, "other_backend": False} | options)


def test_every_analysis_holds(server, verify):
    found = verify(marked_up(server))
    assert (found.holds, found.differences, found.causes) == (True, [], [])
    assert found.number_count > 400


def test_the_first_formats_numbers_hold_and_only_its_verdicts_have_changed(verify):
    found = verify(SAVED)
    assert found.number_count > 400
    judgements = "finding", "verdict", "verdict_reason", "verdict_basis", "summary", "notes"
    numbers = {one.path for one in found.differences if not one.path.endswith(judgements)}
    # That format's interval ignored the divergence's upward bias, and could miss its own value.
    assert numbers == {f"results.expressibility.kl_ci95[{end}]" for end in (0, 1)}
    assert [cause.partition(",")[0] for cause in found.causes] == ["The software differs"]
    assert "The saved result lacks results.gradients.shots" in " ".join(found.notes)


def test_a_circuit_object_holds_until_it_is_edited(server, verify):
    circuit = efficient_su2(3, reps=1)
    circuit.append(
        RYGate(Parameter("a").sin() * 0.3).control(2, ctrl_state=1, annotated=False), [0, 1, 2]
    )
    circuit.unitary(random_unitary(4, seed=1), [0, 2])
    circuit.rx(0.0, 0)
    circuit.measure_all()
    with client_of(server) as client:
        result = client.analyze(circuit, "Z0 X2", samples=16)
    assert verify(result, lambda saved: None)
    found = verify(result, put("request", "circuit", "instructions", 0, "qubits", value=[1]))
    assert not found
    assert found.causes == ["The file was edited: its circuit does not match its recorded hash."]


@pytest.mark.parametrize("make", [marked_up, sampled])
def test_a_change_to_any_one_value_is_found(server, make):
    rerun = make(server).to_json()
    saved = copy.deepcopy(rerun)
    missed = set()
    for path, value in leaves(rerun):
        if isinstance(value, float):
            other = value * (1 + 1e-6) if abs(value) > 1e-4 else value + 1e-10
        else:
            other = (
                "x" if value is None else not value if isinstance(value, bool) else value * 2 or 1
            )
        put(*path, value=other)(saved)
        if len(match(saved, rerun, other_software=True).differences) != 1:
            missed.add("kernel" if "kernel" in path else path[-1])
        put(*path, value=value)(saved)
    unverifiable = {"job_id", "elapsed_ms", "created_at", "kernel", "analyses_fingerprint"}
    assert missed == unverifiable | {"backend"}


def test_another_release_does_not_excuse_a_missing_finding_or_warning(server):
    rerun = sampled(server).to_json()
    rerun["results"]["gradients"]["warnings"] = ["Use more samples."]
    for key in ("finding", "variance_mean", "warnings"):
        saved = copy.deepcopy(rerun)
        del saved["results"]["gradients"][key]
        assert paths(match(saved, rerun, other_software=True)) == [f"results.gradients.{key}"]


def test_rounding_passes_but_a_tiny_exact_variance_is_checked_to_its_digits(server):
    rerun = sampled(server).to_json()
    saved = copy.deepcopy(rerun)
    idle, live = saved["results"]["gradients"]["per_parameter"][:2]
    idle |= {"variance": 1e-33, "mean": -1e-17}
    live["variance"] *= 1 + 1e-10
    found = match(saved, rerun)
    assert (found.differences, found.largest_deviation) == ([], pytest.approx(1e-10, rel=1e-3))

    wide = analyze(server, PRODUCT_SCRIPT, "preset:global_z", params={"n_qubits": 200}).to_json()
    saved = copy.deepcopy(wide)
    saved["results"]["gradients"] |= {"variance_mean": 2.0**-199, "rounding_floor": 1}
    assert match(saved, wide).differences[0][1:] == (2.0**-199, 2.0**-200)


@pytest.mark.parametrize(
    ("keys", "value", "path", "cause"),
    [
        (("results", "gradients", "variance_mean"), 0.3, "variance_mean", "was edited: its circ"),
        (("results", "gradients", "variance_mean"), float("nan"), "variance_mean", "edited"),
        (("results", "gradients", "cost_mean"), 10**400, "cost_mean", "edited"),
        (("results", "gradients", "finding"), "All is well.", "finding", "edited"),
        (("results", "gradients", "per_parameter"), lambda rows: rows[1:], "per_parameter", ""),
        (("results", "gradients"), [], "results.gradients", "edited"),
        (("results",), {}, "results.gradients", "edited"),
        (("errors",), {"lie": 3}, "errors.lie", "edited"),
        (("request", "source", "code"), lambda code: code + "#", "code_sha256", "recorded hash"),
        (("request", "source", "params", "n_qubits"), 4, "params.n_qubits", "disagree"),
        (("request", "settings", "seed"), 1, "settings.seed", "disagree"),
        (("request", "observable"), "Z0", "observable", "observable is another"),
        (("provenance", "settings", "samples"), 4096, "settings.samples", "disagree"),
    ],
)
def test_an_edited_file_does_not_hold(server, verify, keys, value, path, cause):
    found = verify(sampled(server), put(*keys, value=value))
    assert not found.holds
    assert any(one.endswith(path) for one in paths(found))
    assert cause in found.causes[0]
    assert json.dumps(found.to_json(), allow_nan=False)
    assert str(found).startswith("The result does not hold")


def test_a_removed_field_is_a_difference_unless_the_software_changed(server, verify):
    def remove(saved):
        del saved["results"]["gradients"]["shots"]

    assert paths(verify(sampled(server), remove)) == ["results.gradients.shots"]


def test_other_versions_and_backends_hold_and_are_named_when_numbers_differ(server, verify):
    def move(saved):
        saved["provenance"]["kernel"]["numpy"] = "1.0"
        saved["provenance"] |= {"backend": "cupy", "gpu": {"name": "Some card"}}
        saved["results"]["gradients"]["backend"] = "cupy"
        for holder in (saved["request"], saved["provenance"]):
            holder["settings"]["backend"] = "cupy"

    found = verify(sampled(server), move)
    assert found.holds
    assert f"numpy 1.0 is now {np.__version__}; it ran on a GPU (Some card)" in found.notes[0]

    def move_and_change(saved):
        move(saved)
        saved["results"]["gradients"]["cost_mean"] += 1e-6

    software, backend = verify(sampled(server), move_and_change).causes
    assert "numpy 1.0" in software
    assert "Some card" in backend


def test_a_script_that_is_not_deterministic_is_named(server, verify):
    code = PRODUCT_SCRIPT + "import os\nqc.rx(int.from_bytes(os.urandom(6)) / 2**48, 0)\n"
    found = verify(analyze(server, code, "Z0", samples=16))
    assert not found.holds
    assert "not deterministic" in found.causes[0]


def test_another_circuit_from_other_software_is_not_blamed_on_the_script_alone(server, verify):
    def age(saved):
        saved["provenance"] |= {"circuit_sha256": "0", "analyses_fingerprint": "0"}

    assert "Other software may read it" in verify(sampled(server), age).causes[0]


def test_a_bound_cut_short_by_time_is_listed_again_up_to_its_count(server, verify):
    # Generators that are sums must be listed, and those of this chain span 6² dimensions.
    circuit = QuantumCircuit(6)
    coupling, field = Parameter("a"), Parameter("b")
    circuit.rzz(coupling, range(5), range(1, 6))
    circuit.rx(field, range(6))
    with client_of(server) as client:
        result = client.analyze(
            circuit, "Z0", analyses=["lie"], settings={"lie": {"max_dimension": 20}}
        )

    def cut_at(bound):
        def edit(saved):
            saved["request"]["settings"]["lie"]["max_dimension"] = None
            saved["provenance"]["settings"]["lie"]["max_dimension"] = 4096
            saved["results"]["lie"] |= {"reason": "time_budget", "max_dimension": 4096}
            saved["results"]["lie"]["dimension_lower_bound"] = bound

        return edit

    found = verify(result, cut_at(20))
    assert found.holds
    assert "up to the saved 20 elements" in found.notes[0]
    overstated = verify(result, cut_at(37))
    assert ("results.lie.dimension_lower_bound", 37, 36) in overstated.differences
    assert "cut short by its time" in overstated.causes[0]


def test_a_comparison_holds_until_its_winner_or_a_number_is_edited(server, verify):
    comparison = compared(server)
    first, second, failed = comparison.labels
    found = verify(comparison)
    assert found.holds
    assert found.notes == [f"{failed} had failed and has no request, so was not rerun."]

    def edit(saved):
        saved["winner"] = second
        saved["ansatze"][1]["analysis"]["results"]["training"]["best_energy"] = -1

    found = verify(comparison, edit)
    assert found.differences[0] == ("winner", second, first)
    assert paths(found) == ["winner", f"{second}: results.training.best_energy"]


def test_the_command_and_its_exit_codes(server, tmp_path):
    def run(*arguments):
        return server.command(
            "verify", tmp_path / "r.json", *arguments, "--server", server.grpc_address
        )

    path = edited(sampled(server), lambda saved: None, tmp_path / "r.json")
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), "utf-8-sig", newline="\r\n")
    done = run("--json")
    assert (done.returncode, json.loads(done.stdout)["holds"]) == (0, True)

    edited(sampled(server), put("results", "gradients", "finding", value="\x1b[2J"), path)
    done = run()
    assert done.returncode == 1
    assert "saved  \\x1b[2J" in done.stdout

    path.write_text(json.dumps(sampled(server).to_json()))
    done = run("--json")
    assert (done.returncode, json.loads(done.stdout)["code"]) == (2, "invalid_file")


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (put("request", "settings", value=3), "invalid_file"),
        (put("request", value={}), "invalid_file"),
        (put("provenance", value=None), "invalid_file"),
        (put("format_version", value=2), "invalid_file"),
        (put("request", "source", "code", value="1 / 0"), "execution_error"),
    ],
)
def test_a_file_that_cannot_be_rerun_is_an_error(server, verify, edit, code):
    with pytest.raises(qassay.QassayError) as raised:
        verify(sampled(server), edit)
    assert raised.value.code == code
