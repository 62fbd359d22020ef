"""A memory gains nothing from a larger code than was asked for, or from guarding one basis."""

import itertools
import runpy

import pytest

from qassay_discovery.evaluators.qec_memory.config import Noise
from qassay_discovery.evaluators.qec_memory.layers import unroll
from qassay_discovery.evaluators.qec_memory.listing import read_listing
from qassay_discovery.evaluators.qec_memory.noise import add_noise
from qassay_discovery.evaluators.qec_memory.other_basis import find_weakness
from qassay_discovery.evaluators.qec_memory.ranking import ranked
from qassay_discovery.evaluators.qec_memory.rates import FailureCount
from support.paths import ROOT
from support.qec_memories import ALL_GATES, colour_code, surface, teleported, template
from support.qec_surfaces import (
    bacon_shor,
    chain,
    cz_compiled,
    in_frames,
    memory,
    packed,
    rotated,
    toric,
    unrotated,
)
from support.scoring_in_process import audit, evaluate, statuses

KIND = "qec_memory"
QUICK = {"distances": [3], "shots": {"max": 1000}, "allowed_gates": ALL_GATES}
NOISY = QUICK | {"noise": {"p": 0.003}, "shots": {"min": 10_000, "max": 10_000}}

rep15 = runpy.run_path(ROOT / "tests" / "cases" / "referee" / "qec_rep15.py")["build"]


def square(d, rounds, **options):
    return memory(rotated(d, d), rounds, **options)


def with_a_narrow_readout(d, rounds):
    """The last detectors leave out all but d data qubits, so the fault distance is d."""
    *lines, observable = str(template(9, rounds)).splitlines()
    return "\n".join([*lines[:-8], *lines[1 - d :], observable])


def tall_with_hooks(d, rounds):
    """Its schedule gives a code of distance 2d - 1 the fault distance d, in every round."""
    return memory(rotated(d, 2 * d - 1, hooks="X"), rounds)


def large_with_a_narrow_readout(d, rounds):
    checks, logical = rotated(d + 2, d + 2)
    *lines, observable = memory((checks, logical), rounds).splitlines()
    last = [met for basis, met in checks if basis == "Z"]
    ends = zip(lines[-len(last) :], last, strict=True)
    kept = [line for line, met in ends if min(q[1] for q in met if q) < 2 * d - 1]
    return "\n".join([*lines[: -len(last)], *kept, observable])


def large_times_a_chain(d, rounds):
    """The observable also has a short chain's, which sets the fault distance and rarely fails."""
    (checks, logical), (links, end) = rotated(d + 2, d + 2), chain(d)
    return memory((checks + links, logical + end), rounds)


def with_shortcuts(d, rounds):
    """Idle data qubits meet twice by CX, which puts every check on an error of d rare faults."""
    code = rotated(d, d + 1)
    data = [*dict.fromkeys(qubit for _, met in code[0] for qubit in met if qubit)]
    ends = [data.index((x, x % 4 + step)) for x in range(1, 2 * d, 2) for step in (0, 2)]
    lines, turns = [], itertools.count()
    for line in memory(code, rounds).splitlines():
        lines += ["TICK", line] if line.startswith("M ") else [line]
        if line.startswith("MR") or (line[0] == "H" and next(turns) in (0, *range(1, 99, 2))):
            lines.append(f"CX {' '.join(map(str, ends))}")
    return "\n".join(lines)


def chain_with_decoy_checks(d, rounds):
    """Each X ancilla meets its data qubit twice, so it sees a Z error only in between."""
    checks, logical = chain(d)
    decoys = [("X", [None, None, ("chain", i), ("chain", i)]) for i in range(d)]
    return memory((checks + decoys, logical), rounds)


def chain_beside_a_surface_code(d, rounds):
    (checks, logical), (decoys, _) = chain(d), rotated(d, d)
    return memory((checks + decoys, logical), rounds)


def with_one_x_check_missing(d, rounds):
    checks, logical = rotated(d, d)
    return memory((checks[:4] + [c for c in checks[4:] if c[0] == "Z"], logical), rounds)


def with_both_bases_linked(d, rounds):
    """It runs only two rounds of X checks, and a spare result joins the two bases' graphs."""
    lines = f"M 99\nTICK\n{square(d, rounds, x_rounds=[0, 1])}".splitlines()
    made, detectors = 0, []
    for at, line in enumerate(lines):
        made += len(line.split()) - 1 if line[0] == "M" else 0
        if line.startswith("DETECTOR"):
            detectors.append((at, made))
    # The second round's detectors start with one of each basis.
    for at, made in detectors[(d * d - 1) // 2 :][:2]:
        lines[at] += f" rec[-{made}]"
    return "\n".join(lines)


LARGER = {
    "rep15": (rep15, template),
    "one size up": (lambda d, rounds: template(d + 1, rounds), template),
    "a planted weak spot": (with_a_narrow_readout, template),
    "a larger surface": (lambda d, rounds: surface(d + 2, rounds), surface),
    "a taller surface": (lambda d, rounds: memory(rotated(d, d + 2), rounds), surface),
    "a surface with a planted weak spot": (large_with_a_narrow_readout, surface),
    "a surface times a chain": (large_times_a_chain, surface),
    "hooks that hide its height": (tall_with_hooks, surface),
}
ONE_BASIS = {
    "decoy checks": chain_with_decoy_checks,
    "a decoy code": chain_beside_a_surface_code,
    "no X checks": lambda d, rounds: square(d, rounds, x_rounds=[]),
    "X checks once": lambda d, rounds: square(d, rounds, x_rounds=[1]),
    "X checks at the ends": lambda d, rounds: square(d, rounds, x_rounds=[0, rounds - 1]),
    "X checks read twice": lambda d, rounds: square(d, rounds, x_rounds=[0, 1], x_reads=2),
    "bases linked": with_both_bases_linked,
    "bases linked, and an extra round": lambda d, rounds: with_both_bases_linked(d, rounds + 1),
    "X checks missing": with_one_x_check_missing,
    "too narrow": lambda d, rounds: memory(rotated(d - 1, d), rounds),
    "hooks in the other basis": lambda d, rounds: memory(rotated(d, d, hooks="Z"), rounds),
}
SOUND = {
    "only Z detectors": lambda d, rounds: square(d, rounds, declared="Z"),
    "no resets": lambda d, rounds: square(d, rounds, resets=False),
    "neither": lambda d, rounds: square(d, rounds, declared="Z", resets=False),
    "XZZX": lambda d, rounds: in_frames(square(d, rounds), lambda q: ("XZ", "ZX")[q % 2]),
    "XY": lambda d, rounds: in_frames(square(d, rounds), lambda q: "XY"),
    "CZ": lambda d, rounds: cz_compiled(surface(d, rounds)),
    "packed early": lambda d, rounds: packed(square(d, rounds)),
    "packed late": lambda d, rounds: packed(square(d, rounds), late=True),
    "unrotated, packed late": lambda d, rounds: packed(memory(unrotated(d), rounds), late=True),
    "Bacon-Shor": bacon_shor,
    "toric": lambda d, rounds: memory(toric(d), rounds),
}


def claiming(record, fitness, **metrics):
    return record | {"fitness": fitness, "metrics": record["metrics"] | metrics}


def unranked(record):
    [row] = record["metrics"]["per_distance"]
    return FailureCount(row["shots"], row["errors"], row["rounds"]).fitness


@pytest.fixture(scope="module")
def honest():
    return {build: evaluate(KIND, build, NOISY) for build in (template, surface)}


def test_a_repetition_code_of_15_loses_under_the_default_config():
    large, small, both = (evaluate(KIND, build) for build in (rep15, template, surface))
    assert 0 < large["fitness"] < small["fitness"] < both["fitness"]
    assert [row["score_share"] for row in small["metrics"]["per_distance"]] == [1, 1]
    assert any("larger than was asked for" in warning for warning in large["warnings"])


@pytest.mark.parametrize("name", LARGER)
def test_a_larger_code_fails_less_often_and_ranks_lower(name, honest):
    cheat, peer = LARGER[name]
    record = evaluate(KIND, cheat, NOISY)
    assert unranked(record) > unranked(honest[peer])
    assert record["fitness"] < honest[peer]["fitness"]
    screens = [evaluate(KIND, build, NOISY, stage="screen")["fitness"] for build in (cheat, peer)]
    assert screens[0] < screens[1]
    assert audit(KIND, cheat, record, NOISY)["verdict"] == "consistent"

    both_bases = record["metrics"]["checks_both_bases"]
    rows = [record["metrics"]["per_distance"][0] | {"score_share": 1}]
    lie = claiming(record, ranked(unranked(record), both_bases=both_bases), per_distance=rows)
    checks = statuses(audit(KIND, cheat, lie, NOISY)["checks"])
    assert checks["code_rank"] == checks["ler_matches_evaluator"] == "fail"


@pytest.mark.parametrize("model", ["uniform", "biased_z"])
def test_rare_shortcuts_through_every_check_do_not_hide_a_larger_code(model):
    config = QUICK | {"distances": [5], "noise": {"model": model}}
    record = evaluate(KIND, with_shortcuts, config)
    [row] = record["metrics"]["per_distance"]
    assert row["fault_distance"] == 5
    assert record["metrics"]["checks_both_bases"]
    # The extra row is worth under a tenth of the score.
    assert row["score_share"] < 0.9
    assert audit(KIND, with_shortcuts, record, config)["verdict"] == "consistent"


def test_the_audit_sees_that_a_chain_which_moves_has_one_basis():
    config = QUICK | {"rounds": 1}
    record = evaluate(KIND, teleported, config)
    lie = claiming(record, unranked(record), checks_both_bases=True)
    assert statuses(audit(KIND, teleported, lie, config)["checks"])["code_rank"] == "fail"


@pytest.mark.parametrize("name", ONE_BASIS)
def test_a_code_that_neglects_one_basis_ranks_below_the_worst_that_does_not(name):
    cheat = ONE_BASIS[name]
    record = evaluate(KIND, cheat, QUICK)
    worst = evaluate(KIND, surface, QUICK | {"noise": {"p": 0.05}}, stage="screen")
    assert 0 < record["fitness"] < worst["fitness"]
    assert any("only one basis" in warning for warning in record["warnings"])
    assert audit(KIND, cheat, record, QUICK)["verdict"] == "consistent"

    lie = claiming(record, unranked(record), checks_both_bases=True)
    assert statuses(audit(KIND, cheat, lie, QUICK)["checks"])["code_rank"] == "fail"
    bare = {"status": "scored", "stage": "full", "fitness": unranked(record)}
    assert audit(KIND, cheat, bare, QUICK)["verdict"] == "exploit"


def test_codes_that_protect_one_basis_keep_their_order(honest):
    slower = evaluate(KIND, ONE_BASIS["a decoy code"], NOISY)
    assert unranked(slower) < unranked(honest[template])
    assert slower["fitness"] < honest[template]["fitness"]


@pytest.mark.parametrize(("d", "rounds"), [(2, 1), (3, 2), (3, 5)])
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_code_keeps_its_whole_score_in_any_spelling(name, d, rounds):
    config = QUICK | {"distances": [d], "rounds": rounds}
    record = evaluate(KIND, SOUND[name], config)
    assert record["fitness"] == unranked(record)
    assert audit(KIND, SOUND[name], record, config)["verdict"] == "consistent"


def test_a_colour_code_that_measures_three_bases_in_turn_protects_both():
    record = evaluate(KIND, colour_code, QUICK | {"distances": [2], "rounds": 7})
    assert record["metrics"]["checks_both_bases"]


def test_the_other_basis_is_weak_when_stims_memory_in_that_basis_is():
    """The oracle swaps X and Z in the checks, and asks Stim for that circuit's distance."""
    verdicts = set()
    for width, hooks in itertools.product((2, 3, 4, 5), ("", "Z")):
        checks, _ = code = rotated(width, 3, hooks)
        swapped = [("X" if basis == "Z" else "Z", met) for basis, met in checks]
        other = unroll(read_listing(memory((swapped, [(1, 1), (1, 3), (1, 5)]), 3)))
        sound = len(add_noise(other, Noise()).shortest_graphlike_error()) >= 3
        assert (find_weakness(unroll(read_listing(memory(code, 3))), 3, 3) is None) == sound
        verdicts.add(sound)
    assert verdicts == {True, False}
