"""Scaling studies of whole scripts, whose answers are known, through a real server."""

import pytest

import qassay
from support.engine_inputs import hea
from support.paths import ROOT
from support.scaling_families import plateau_parity_of_two_layers, write_script

ISING = ROOT / "examples" / "ising_ansatz.py"
DEEP = """
from qiskit.circuit.library import real_amplitudes
ansatz = real_amplitudes(params.get("n_qubits", 4), reps=params.get("n_layers", 70))
nuclei_observable = "Z0"
"""


@pytest.fixture(scope="module")
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as connected:
        yield connected


def study(client, ansatz, params=None, **scaling):
    options = {"analyses": ["scaling"], "params": params, "settings": {"scaling": scaling}}
    return client.analyze(ansatz, **options)


def saved(tmp_path, code):
    (tmp_path / "a.py").write_text(code)
    return tmp_path / "a.py"


@pytest.mark.parametrize(
    "name",
    [
        "plateau_all_to_all_commuting_gates",
        "trainable_behind_a_shrinking_normalization",
        "trainable_tree",
    ],
)
def test_a_default_study_finds_the_known_answer(client, name, tmp_path):
    found = study(client, write_script(name, tmp_path))
    [fit] = found.scaling.fits
    right = "barren_plateau" if name.startswith("plateau") else "polynomial"
    assert fit.verdict == fit.normalized_verdict == right
    widths = [point.n_qubits for point in found.scaling.points]
    assert found.to_json()["provenance"]["settings"]["scaling"]["qubits"] == widths


def test_dead_parameters_do_not_lengthen_a_study(client, tmp_path):
    found = study(client, write_script("trainable_among_dead_parameters", tmp_path)).scaling
    assert (found.fits[0].verdict, found.points[-1].n_qubits) == ("polynomial", 32)


def test_correlated_angles_are_no_plateau_though_rare_starts_carry_them(client, tmp_path):
    script = write_script("trainable_correlated_angles", tmp_path)
    found = study(client, script).scaling
    assert (found.fits[0].verdict, found.points[-1].n_qubits) == ("polynomial", 16)
    assert "Rare starts carry the variance" in found.fits[0].summary


def test_a_givens_network_is_cleared_and_a_slowly_deepening_one_is_not(client, tmp_path):
    def verdict(name, widths):
        return study(client, write_script(name, tmp_path), qubits=widths).scaling.fits[0].verdict

    assert verdict("trainable_givens_network", [4, 8, 12, 16]) == "polynomial"
    assert verdict("uncleared_square_root_depth", [4, 9, 16, 36]) == "inconclusive"


def test_each_column_and_curve_of_shots_is_for_one_kind_of_start(client):
    def product(n):
        return hea(n, 1, None, ("ry",)), "preset:global_z"

    found = study(client, product, qubits=[2, 4, 32, 40])
    rows = [line.split() for line in str(found).splitlines() if "(exact)" in line]
    assert "Median shots  Average shots" in str(found)
    # Each variance is 2^-n, so the average start takes 4 * 2^n shots.
    assert [row[-3] for row in rows] == ["16", "64", "1.7e10", "4.4e12"]
    median, average, _ = found.figures()["scaling_shots"].axes[0].lines
    assert list(median.get_xdata()) == [2, 4]
    assert list(average.get_ydata()) == pytest.approx([4 * 2**n for n in (2, 4, 32, 40)])


def test_a_function_of_the_width_is_followed_until_it_can_tell(client):
    found = study(client, plateau_parity_of_two_layers).scaling
    assert found.fits[0].verdict == "barren_plateau"
    assert found.points[-1].n_qubits <= 16


def test_the_desktops_widths_cannot_tell_and_those_that_it_names_can(client):
    [narrow] = study(client, ISING, qubits=[2, 3, 4, 5, 6, 7, 8], layers=[4]).scaling.fits
    assert narrow.verdict == "inconclusive"
    assert ", ".join(map(str, narrow.telling_widths)) in narrow.summary
    assert "script's own" not in narrow.summary
    assert (
        study(client, ISING, qubits=narrow.telling_widths).scaling.fits[0].verdict == "polynomial"
    )


@pytest.mark.parametrize(
    ("params", "scaling", "depth"),
    [(None, {}, 70), (None, {"layers": [4]}, 4), ({"n_layers": 2}, {}, 2)],
)
def test_the_depth_is_the_scripts_own_or_the_verdict_says_not(
    client, tmp_path, params, scaling, depth
):
    found = study(client, saved(tmp_path, DEEP), params, qubits=[2, 3, 4, 5], **scaling).scaling
    assert [(p.n_layers, p.n_params) for p in found.points[:1]] == [(depth, 2 * (depth + 1))]
    clause = f"with the depth set to {depth} in place of the script's own 70"
    assert (clause in found.fits[0].summary.partition(". ")[0]) == (depth != 70)


@pytest.mark.parametrize("scaling", [{}, {"qubits": [2, 3, 4, 5, 6, 7, 8]}])
@pytest.mark.parametrize("line", ["n = 4", "assert n == 4"])
def test_a_circuit_of_one_width_gets_one_sentence(client, tmp_path, scaling, line):
    code = DEEP.replace(
        'ansatz = real_amplitudes(params.get("n_qubits", 4),', "@ansatz = real_amplitudes(n,"
    )
    code = code.replace("@", f'n = params.get("n_qubits", 4)\n{line}\n').replace("70", "1")
    with pytest.raises(qassay.QassayError, match="only one width") as refusal:
        study(client, saved(tmp_path, code), **scaling)
    assert refusal.value.code == "fixed_width"


def test_widths_that_a_script_cannot_take_are_passed_over(client, tmp_path):
    code = DEEP.replace("70", "1") + "assert ansatz.num_qubits.bit_count() == 1"
    found = study(client, saved(tmp_path, code)).scaling
    assert [point.n_qubits for point in found.points] == [4, 8, 16, 32]
    assert found.fits[0].verdict == "polynomial"
    assert any("6, 10, 12, 20, 24" in note for note in found.notes)
