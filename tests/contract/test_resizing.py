"""Resizing a script through its own constants and options."""

import pytest

from support.gateway_client import open_client
from support.sample_results import analyze, client_of

# Under global Z on n qubits, each variance is 2^-n.
PRODUCT = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
{constants}
qc = QuantumCircuit({width})
for k, angle in enumerate(ParameterVector("w", qc.num_qubits * {depth})):
    qc.ry(angle, k % qc.num_qubits)
"""


def script(constants, width, depth="1"):
    return PRODUCT.format(constants=constants.replace("; ", "\n"), width=width, depth=depth)


def study(server, code, **scaling):
    settings = {"scaling": {"qubits": [2, 3, 4], **scaling}}
    return analyze(server, code, "preset:global_z", analyses=["scaling"], settings=settings)


def sizes(found):
    return [(point.n_qubits, point.n_params) for point in found.scaling.points]


def test_the_one_constant_that_sets_the_width_is_found(server):
    found = study(server, script("SEED = 4; N = 4; reps = 2", "N", "reps"))
    assert sizes(found) == [(2, 4), (3, 6), (4, 8)]
    assert [point.variance for point in found.scaling.points] == [1 / 4, 1 / 8, 1 / 16]
    assert (found.scaling.found_qubit_param, found.scaling.ignores_depth) == ("N", True)
    assert "The width was set through N." in str(found)
    assert found.provenance.settings["scaling"]["qubit_param"] == "n_qubits"


def test_an_option_is_found_too(server):
    options = (
        "import argparse; parser = argparse.ArgumentParser(); "
        "parser.add_argument('--wires', type=int, default=5)"
    )
    found = study(server, script(options, "parser.parse_args().wires"))
    assert sizes(found) == [(2, 2), (3, 3), (4, 4)]


@pytest.mark.parametrize(
    ("width", "widths"),
    [("k + 1", [2, 3, 4]), ("2 * k + 1", [3, 5, 7]), ("k * k", [4, 9, 16]), ("2 ** k", [2, 4, 8])],
)
def test_a_points_width_is_what_the_script_built(server, width, widths):
    found = study(server, script("k = 2", width))
    assert sizes(found) == [(n, n) for n in widths]


@pytest.mark.parametrize("width", [4, 8])
def test_a_script_that_takes_only_powers_of_two_is_resized(server, width):
    code = script(f"n_wires = {width}; assert n_wires.bit_count() == 1", "n_wires")
    assert sizes(study(server, code, qubits=[2, 4, 16])) == [(2, 2), (4, 4), (16, 16)]


def test_several_candidates_are_listed_with_their_flags(server):
    code = script("rows = 2; columns = 3", "rows * columns")
    error = study(server, code).errors["scaling"]
    assert error.code == "ambiguous_width"
    assert "-s scaling.qubit_param=columns (now 3); -s scaling.qubit_param=rows" in error.message
    assert sizes(study(server, code, qubit_param="rows")) == [(3, 3), (6, 6), (9, 9)]


def test_a_script_of_one_width_fails_the_study_once(server):
    error = study(server, script("n = 3; assert n == 3", "n")).errors["scaling"]
    assert error.code == "fixed_width"
    assert "It failed at other values of n." in error.message


def test_params_that_the_text_does_not_show_still_resize(server):
    config = "config = {'n_qubits': 3, 'n_layers': 1, **params}"
    code = script(config, "config['n_qubits']", "config['n_layers']")
    assert sizes(study(server, code)) == [(2, 2), (3, 3), (4, 4)]
    found = study(server, code, layers=[4])
    assert (sizes(found), found.scaling.ignores_depth) == ([(2, 8), (3, 12), (4, 16)], False)


def test_a_scripts_own_depth_is_kept_unless_depths_are_asked_for(server):
    code = script("n_qubits = 3; n_layers = 2", "n_qubits", "n_layers")
    found = study(server, code)
    assert (sizes(found), found.scaling.fits[0].n_layers) == ([(2, 4), (3, 6), (4, 8)], 2)
    assert sizes(study(server, code, layers=[3])) == [(2, 6), (3, 9), (4, 12)]


def test_the_depths_constant_is_found_if_only_one_fits(server):
    found = study(server, script("n = 3; steps = 5; blocks = 2", "n", "blocks"), depth="n")
    assert (sizes(found), found.scaling.found_layer_param) == ([(2, 4), (3, 9), (4, 16)], "blocks")
    error = study(server, script("n = 3; a = 1; b = 2", "n", "(a + b)"), layers=[1]).errors[
        "scaling"
    ]
    assert error.code == "ambiguous_depth"
    assert "-s scaling.layer_param=b" in error.message


def test_only_a_name_that_nothing_takes_brings_a_warning(server):
    params = {"n_wires": 2, "nwires": 5}
    provenance = analyze(server, script("n_wires = 3", "n_wires"), "Z0", params=params).provenance
    assert provenance.n_qubits == 2
    [warning] = provenance.warnings
    assert warning.endswith("['nwires'], so that value has no effect. Did you mean n_wires?")


def test_a_comparison_resizes_each_script_by_its_own_names(server, tmp_path):
    (tmp_path / "a.py").write_text(script("N = 2; reps = 1", "N", "reps"))
    (tmp_path / "b.py").write_text(script("pairs = 1; depth = 1", "2 * pairs", "depth"))
    settings = {"scaling": {"qubits": [2, 4], "depth": "n/2"}}
    with client_of(server) as client:
        found = client.compare(
            sorted(tmp_path.iterdir()), "Z0", analyses=["gradients", "scaling"], settings=settings
        )
    params = [analysis.provenance.params for analysis in found.analyses.values()]
    assert params == [{"N": 4, "reps": 2}, {"pairs": 2, "depth": 2}]
    for analysis in found.analyses.values():
        assert (analysis.provenance.costs.weights, sizes(analysis)) == (8, [(2, 2), (4, 8)])
    assert "a: The width was set through N." in str(found)


def test_one_width_fails_a_comparison_only_if_a_study_was_asked_for(server, tmp_path):
    (tmp_path / "a.py").write_text(script("", "2"))
    arguments = "compare", "a.py", "a.py", "-s", "training.steps=2", "--server", server.grpc_address
    done = server.command(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout.count("has one width")) == (0, 2)
    assert "Every ansatz: It has only one width, so there is no scaling study.\n" in done.stdout
    assert "failed" not in done.stdout
    assert server.command(*arguments, "--qubits", "2,3", cwd=tmp_path).returncode == 1


def test_inspect_lists_what_can_be_set(server):
    code = script("n_qubits = 3; rate = 0.5", "n_qubits")
    with open_client(server.ws_url, server.token) as socket:
        reply = socket.ask("trainability_inspect", code=code)
    assert reply["settable"] == {"n_qubits": 3, "rate": 0.5}
    assert reply["sweepable_params"] == ["n_qubits"]
