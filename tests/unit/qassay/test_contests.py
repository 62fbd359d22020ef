"""Comparisons of real trainings, which must never rank across sectors."""

import functools

import pytest
from qiskit.circuit.library import real_amplitudes

from qassay import Comparison
from support.engine_inputs import hea
from support.jobs_in_process import analyze
from support.sample_results import words
from support.symmetric_problems import HEH, hopping, ising_layers, singles_and_doubles

CHAIN = [(0, 1), (1, 2), (2, 3)]
ANSATZE = {
    "sd": singles_and_doubles,
    "singles": lambda: singles_and_doubles(False),
    "anion": lambda: hopping(4, [0, 1, 2], [(0, 2), (1, 3)]),
    "deep": lambda: real_amplitudes(4, reps=3),
    "shallow": lambda: hea(4, 1, None, ("ry",)),
    "even": lambda: ising_layers(4, 3),
    "odd": lambda: ising_layers(4, 3, odd=True),
    "one": lambda: hopping(4, [0], CHAIN),
    "two": lambda: hopping(4, [0, 2], CHAIN),
}


@functools.cache
def trained(label, observable, **settings):
    settings = {"training": {"steps": 200, "restarts": 8, **settings}}
    return analyze(ANSATZE[label](), observable, "training", settings=settings)


def compare(labels, observable=HEH, **settings):
    return Comparison({label: trained(label, observable, **settings) for label in labels.split()})


@pytest.mark.parametrize(
    ("labels", "winner", "said"),
    [
        ("deep sd", None, "sd keeps to N = 2, Sz = 0; deep ends in N = 3"),
        ("deep shallow sd", None, "different sectors"),
        ("deep singles sd", "sd", "Not ranked, being in another sector: deep ends in N = 3"),
        ("sd anion", None, "anion keeps to N = 3, Sz = 1/2"),
        ("singles sd", "sd", "A lower energy, -3.01406, lies outside that sector."),
    ],
)
def test_another_number_of_electrons_never_wins(labels, winner, said):
    found = compare(labels)
    assert found.winner == winner
    assert said in found.finding


def test_a_named_sector_or_the_whole_space_decides_who_is_ranked():
    named = compare("deep sd", sector="N=2")
    assert named.winner == "sd"
    assert "outside the named sector: deep ends in N = 3" in named.finding
    assert compare("deep sd", sector="all").winner == "deep"
    assert compare("deep sd", sector="N=0").finding.startswith("No ansatz ends in the sector")


def test_a_leak_below_the_reference_energy_does_not_win():
    found = compare("deep shallow", reference_energy=-2.85114)
    assert found.winner is None
    assert "ends below the reference energy, in N = 3" in found.finding


def test_a_leaky_ansatz_is_ranked_if_it_ends_with_the_right_number():
    # A chemical potential that puts the lowest energy of all at two electrons.
    found = compare("shallow sd", HEH + "".join(f" - 0.3 Z{q}" for q in range(4)))
    assert found.analyses["shallow"].training.best_ending.values["N"] == 2
    assert found.winner == "sd"


@pytest.mark.parametrize(
    ("labels", "observable", "winner"),
    [
        ("shallow even", "preset:tfim", "even"),
        ("odd shallow even", "preset:tfim", "even"),
        ("odd even", "preset:tfim", None),
        ("shallow two", "preset:heisenberg", "two"),
        ("one two", "preset:heisenberg", None),
    ],
)
def test_spin_ansatze_are_ranked_if_they_can_reach_the_same_ground(labels, observable, winner):
    assert compare(labels, observable).winner == winner


def test_the_table_and_the_page_show_sectors_and_absolute_errors(tmp_path):
    found = compare("deep singles sd")
    found.report(tmp_path / "page.html")
    deep, singles = (found.analyses[label].training for label in ("deep", "singles"))
    for text in (" ".join(str(found).split()), words((tmp_path / "page.html").read_text())):
        assert "no sector N = 2, Sz = 0 N = 2, Sz = 0" in text
        assert (
            f"{deep.absolute_error:.3g} {singles.best_energy - singles.ground_energy:.3g} " in text
        )
    assert found.figures()["training"].axes[0].get_ylabel() == "Energy"
    assert compare("singles sd").figures()["training"].axes[0].get_ylabel() == "Error of the energy"
