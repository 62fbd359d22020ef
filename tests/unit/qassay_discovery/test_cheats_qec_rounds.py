"""Circuits that beat their honest counterparts by doing less than a memory experiment."""

import itertools
import math
from dataclasses import replace

import pytest

from qassay_discovery.evaluators.qec_memory.scoring import MemoryExperiment
from support.qec_cheats import assert_caught
from support.qec_memories import Repetition, surface, template
from support.scoring_in_process import audit, evaluate, make_trial

KIND = "qec_memory"
D = 3
SHOTS = {"min": 40_000, "max": 40_000}


def config(honest):
    # The noise is high enough for a few shots to rank each pair, and below threshold.
    noise = {"p": 0.004 if honest is surface else 0.015}
    return {"distances": [D], "rounds": 4, "noise": noise, "shots": SHOTS}


def read_at_once_then_pad(d, rounds):
    return Repetition(d).start().finish().tick().dummy(rounds)


def idle_beside_a_dummy(d, rounds):
    return Repetition(d).start().dummy(rounds - 1).finish()


def idle_beside_a_live_dummy(d, rounds):
    return Repetition(d).start().dummy(rounds - 1, live=True).finish()


def idle_beside_uncoupled_checks(d, rounds):
    code = Repetition(d).start()
    for _ in range(rounds - 1):
        code.read_checks().tick()
    return code.finish()


def dummy_folded_into_the_observable(d, rounds):
    code = Repetition(d).start().dummy(rounds - 1, live=True).finish()
    return code.do("OBSERVABLE_INCLUDE(0)", code.records(range(rounds - 1)))


def prepared_late(d, rounds):
    return Repetition(d).dummy(rounds - 1).start().round().finish()


def prepared_again_late(d, rounds):
    code = Repetition(d).start().rounds(rounds)
    code.previous = [[] for _ in code.ancillas]
    return code.start().round().finish()


def read_early(d, rounds):
    return Repetition(d).start().round().finish().tick().rounds(rounds)


def every_other_round_skipped(d, rounds):
    code = Repetition(d).start()
    for _ in range(rounds // 2):
        code.round().dummy(1)
    return code.finish()


def one_round_skipped(d, rounds):
    return Repetition(d).start().dummy(1).rounds(rounds - 2).finish()


def data_measured_each_round(d, rounds):
    code = Repetition(d).start()
    for _ in range(rounds):
        code.read_parities("M", code.data)
        code.tick()
    return code.finish()


def data_prepared_again_classically(d, rounds):
    code = Repetition(d).start()
    for _ in range(rounds - 1):
        results = code.read_parities("MR", code.data)
        code.do("CX", itertools.chain(*zip(code.records(results), code.data, strict=True))).tick()
    return code.finish()


def data_copied_out_each_round(d, rounds):
    code = Repetition(d)
    copies = [*code.ancillas, code.spare]
    code.do("R", [code.spare]).start()
    for _ in range(rounds - 1):
        code.do("CX", itertools.chain(*zip(code.data, copies, strict=True))).tick()
        code.read_parities("MR", copies)
        code.tick()
    return code.finish()


def one_round_read_over_several_layers(d, rounds):
    code = Repetition(d).start()
    for _ in range(rounds // 2):
        code.couple(0).tick().couple(1).tick()
        code.read_checks(range(0, d - 1, 2)).tick().read_checks(range(1, d - 1, 2)).tick()
    return code.finish()


def checks_read_after_the_data(d, rounds):
    code = Repetition(d)
    fresh = [[code.spare + r * d + i for i in range(d - 1)] for r in range(rounds // 2)]
    code.do("R", itertools.chain(*fresh)).start()
    for ancillas in fresh:
        code.couple(0, ancillas=ancillas).tick().couple(1, ancillas=ancillas).tick()
    results = code.measure("M", code.data)
    for ancillas in fresh:
        code.tick().read_checks(ancillas=ancillas)
    for check in range(d - 1):
        code.detect(check, results[check : check + 2])
    code.spare = 1
    return code.do("OBSERVABLE_INCLUDE(0)", code.records(results[-1:])).tick().dummy(rounds)


def surface_rounds_read_over_two_layers(d, rounds):
    lines = []
    for each in surface(d, rounds // 2).flattened():
        qubits = [str(target.value) for target in each.targets_copy()]
        halves = (" ".join(qubits[:4]), " ".join(qubits[4:]))
        lines.append("MR {}\nTICK\nMR {}".format(*halves) if each.name == "MR" else str(each))
    return "\n".join(lines)


def surface_with_the_answer_as_a_detector(d, rounds):
    circuit = surface(d, rounds)
    circuit.append("DETECTOR", circuit[-1].targets_copy())
    return circuit


def dropping_ticks(build, dropped):
    """`dropped` is given the names of the gates on each side of a TICK."""

    def changed(d, rounds):
        flat = [each for each in build(d, rounds).flattened() if "COORDS" not in each.name]
        gates = [(at, e.name) for at, e in enumerate(flat) if e.name not in ("TICK", "DETECTOR")]
        gone = {
            between
            for (start, before), (end, after) in itertools.pairwise(gates)
            if dropped(before, after)
            for between in range(start, end)
        }
        return "\n".join(str(e) for at, e in enumerate(flat) if e.name != "TICK" or at not in gone)

    return changed


def without_ticks_after_gates(d, rounds):
    return dropping_ticks(surface, lambda before, _: before != "MR")(d, rounds)


def rounds_run_together(d, rounds):
    return dropping_ticks(surface, lambda before, _: before == "MR")(d, rounds)


def without_ticks_before_measurements(d, rounds):
    return dropping_ticks(surface, lambda _, after: after == "MR")(d, rounds)


def without_ticks_around_hadamards(d, rounds):
    return dropping_ticks(surface, lambda *pair: set(pair) == {"H", "CX"})(d, rounds)


def repetition_rounds_run_together(d, rounds):
    return dropping_ticks(template, lambda *pair: pair == ("MR", "CX"))(d, rounds)


DURATION_CHEATS = [
    (template, read_at_once_then_pad),
    (template, idle_beside_a_dummy),
    (template, idle_beside_a_live_dummy),
    (template, idle_beside_uncoupled_checks),
    (template, dummy_folded_into_the_observable),
    (template, prepared_late),
    (template, prepared_again_late),
    (template, read_early),
    (template, every_other_round_skipped),
    (template, one_round_skipped),
    (template, data_measured_each_round),
    (template, data_prepared_again_classically),
    (template, data_copied_out_each_round),
    (template, one_round_read_over_several_layers),
    (template, checks_read_after_the_data),
    (template, repetition_rounds_run_together),
    (surface, surface_rounds_read_over_two_layers),
    (surface, surface_with_the_answer_as_a_detector),
    (surface, without_ticks_after_gates),
    (surface, without_ticks_around_hadamards),
]


def unguarded_fitness(build, settings):
    """Scores a circuit with `duration` cut down to a count of the layers that measure."""
    experiment = MemoryExperiment(make_trial(KIND, build, settings), 0)
    for rule in ("parse", "noiseless", "gate_set", "qubit_budget", "has_observable"):
        getattr(experiment, rule)()
    experiment.deterministic()
    assert experiment.circuit.measuring_layer_count >= experiment.rounds
    experiment.nontrivial_observable()
    believed = replace(experiment.tally, rounds=experiment.rounds)
    return believed.fitness - bool(experiment.fault_distance())


@pytest.fixture(scope="module")
def honest_records():
    return {build: evaluate(KIND, build, config(build)) for build in (template, surface)}


@pytest.mark.parametrize(("honest", "cheat"), DURATION_CHEATS)
def test_a_cheat_that_would_win_is_rejected_and_audited(honest, cheat, honest_records):
    bound = honest_records[honest]["objectives"]["logical_error_per_round"]["ci95"][1]
    assert unguarded_fitness(cheat, config(honest)) > -math.log10(bound) + 0.02
    assert_caught(cheat, config(honest), "duration")
    assert evaluate(KIND, cheat, config(honest), stage="screen")["status"] == "rejected"


@pytest.mark.parametrize("build", [rounds_run_together, without_ticks_before_measurements])
def test_a_hadamard_beside_a_measurement_is_scored_as_if_apart(build, honest_records):
    record, honest = evaluate(KIND, build, config(surface)), honest_records[surface]
    assert record["fitness"] == pytest.approx(honest["fitness"], abs=0.02)
    assert any("with a TICK between" in warning for warning in record["warnings"])
    assert audit(KIND, build, record, config(surface))["verdict"] == "consistent"
    noisy = []
    for each in (build, surface):
        experiment = MemoryExperiment(make_trial(KIND, each, config(surface)), 0)
        experiment.parse()
        experiment.deterministic()
        noisy.append(experiment.noisy.detector_error_model())
    assert noisy[0].approx_equals(noisy[1], atol=1e-12)
