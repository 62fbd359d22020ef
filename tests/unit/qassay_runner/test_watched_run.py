"""Which of a script's trainings is taken, how they are cut short, and what else it survives."""

import numpy as np
import pytest

from qassay_engine.errors import QassayError
from support.script_readings import assert_reads_its_cost, read, refusal, scratch  # noqa: F401

HEAD = """
import numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from scipy.optimize import minimize
def make(label, reps=1):
    circuit = real_amplitudes(len(label), reps=reps)
    def energy(w):
        return StatevectorEstimator().run([(circuit, SparsePauliOp(label), w)]).result()[0].data.evs
    return energy, np.linspace(0.1, 0.9, circuit.num_parameters)
def train(label, reps=1):
    return minimize(*make(label, reps), options={"maxiter": 10**9})
"""


@pytest.mark.parametrize(
    ("code", "observable", "taken"),
    [
        ("train('ZZ')\ntrain('XIZ')", "Z0*X2", "2 of the script's 2"),
        ("train('XIZ')\ntrain('ZZ')", "Z0*X2", "1 of the script's 2"),
        ("train('IZ')\ntrain('ZX')", "X0*Z1", "2 of the script's 2"),
        ("train('ZX')\nfor label in ('IX', 'XI'): train(label)", "X0*Z1", "1 of the script's 3"),
        ("for reps in (1, 2, 3): train('IX', reps)", "X0", "3 of the script's 3"),
        (
            "for label in ['IX', 'XI', 'IZ', 'ZZ'] * 10**6: train(label)",
            "X0",
            "1 of the script's 3",
        ),
    ],
)
def test_the_largest_training_is_taken_and_of_equals_the_last(code, observable, taken):
    response = read(HEAD, code)
    assert response.observable == observable
    assert taken in response.premises[0]
    assert "Take another with --circuit" in response.assumptions[0]


def test_another_training_is_taken_by_its_number():
    code = "train('ZZ')\ntrain('XIZ')"
    assert (
        "--circuit 1 (energy on line 12, 4 weights on 2 qubits)" in read(HEAD, code).assumptions[0]
    )
    response = read(HEAD, code, circuit="1")
    assert (response.observable, response.premises) == ("Z0*Z1", [])
    with pytest.raises(QassayError, match="no training 3"):
        read(HEAD, code, circuit="3")


def test_restarts_are_one_training():
    response = read(HEAD, "f, w = make('ZX')\nwhile True: minimize(f, np.random.rand(4))")
    assert (response.observable, response.assumptions) == ("X0*Z1", [])


def test_a_warm_up_does_not_stand_in_for_a_loss():
    code = "train('ZZ')\nf, w = make('ZZ')\nminimize(lambda w: f(w) ** 2, w)"
    response = read(HEAD, code)
    assert response.HasField("loss") and "--circuit 1" in response.assumptions[0]


def test_a_cost_that_holds_an_earlier_result_is_refused():
    code = """
        first = train("ZZ").x
        deep, _ = make("ZZ", reps=4)
        minimize(lambda w: deep([*first, *w]), np.ones(6))
    """
    assert "result of an earlier training" in refusal(HEAD, code)


def test_an_earlier_result_may_be_the_start():
    code = "first = train('ZZ').x\nminimize(make('ZZ', 2)[0], [*first, 0, 0])"
    assert len(read(HEAD, code).starting_point) == 6


BY_HAND = """
measure, x0 = make("ZXI")
def cost(w):
    return 3 - 2 * measure(w)
"""


@pytest.mark.parametrize(
    "training",
    [
        "print(cost(x0))",
        "w = x0\nfor _ in range(10**9):\n    w = w - 0.1 * np.array([cost(w + e) - cost(w - e) "
        "for e in np.eye(6)])",
        """
def shift(w, k):
    w[k] += 1; plus = cost(w); w[k] -= 2; minus = cost(w); w[k] += 1
    return plus - minus
def descend(w):
    while True:
        w = w - 0.1 * np.array([shift(w, k) for k in range(len(w))])
    return cost(w)
descend(x0.copy())
""",
    ],
)
def test_a_training_that_is_written_out_by_hand_shows_its_cost(training):
    response = read(HEAD, BY_HAND, training)
    assert (response.observable, len(response.circuit.parameters)) == ("3 - 2*X1*Z2", 6)


def test_a_function_is_read_with_the_globals_that_it_had():
    code = "scale = 2\ndef loss(w): return scale * measure(w)\nloss(x0)\nscale = measure = None"
    assert read(HEAD, BY_HAND, code).observable == "2*X1*Z2"


def test_a_scan_before_the_training_is_cut_short():
    code = "f, w = make('ZI')\nscan = [f(w * k) for k in range(10**9)]\ntrain('XX')"
    assert read(HEAD, code).observable == "X0*X1"


def test_a_script_that_needs_all_of_such_a_loop_is_run_again_with_it():
    code = """
        import time
        f, w = make("ZI")
        labels = [(time.sleep(0.1), f(w * k)) for k in range(9)]
        assert len(labels) == 9
        train("XX")
    """
    response = read(HEAD, code)
    assert (response.observable, response.assumptions) == ("X0*X1", [])


def test_a_loop_that_draws_random_numbers_leaves_the_next_draw_as_it_would_be():
    code = """
        import time
        np.random.seed(4)
        f, w = make("ZI")
        for _ in range(9): time.sleep(0.1); f(w * np.random.rand())
        scale = np.random.rand()
        minimize(lambda w: scale * f(w), w)
    """
    factor = float(read(HEAD, code).observable.removesuffix("*Z1"))
    assert factor == pytest.approx(np.random.RandomState(4).rand(10)[-1])


def test_of_several_trainings_by_hand_one_is_taken_and_the_others_are_listed():
    code = """
        small, large = make("ZZ"), make("XXX")
        for _ in range(10**9): small[0](small[1])
        for _ in range(10**9): large[0](large[1])
    """
    response = read(HEAD, code)
    assert (response.observable, response.premises) == (
        "X0*X1*X2",
        ["for cost 2 of the script's 2"],
    )
    assert read(HEAD, code, circuit="1").observable == "Z0*Z1"


def test_a_loop_in_the_users_own_module_is_cut_short(tmp_path):
    (tmp_path / "sibling.py").write_text("def repeat(step):\n    while True:\n        step()\n")
    assert read(HEAD, "import sibling\nsibling.repeat(lambda: train('ZX'))").observable == "X0*Z1"


def test_loops_that_run_no_circuit_keep_their_meaning():
    code = """
        found, k = [], 0
        while k < 5:
            k += 1
            if k == 2: continue
            if k == 4: break
            found.append(k)
        for k in found: pass
        else: found.append(k)
        class Sizes:
            base = [1, 2]
            doubled = [2 * b for b in base]
        assert (found, Sizes.doubled) == ([1, 3, 3], [2, 4])
        circuit = real_amplitudes(2)
    """
    assert not read(HEAD, code).assumptions


@pytest.mark.parametrize(
    "between",
    [
        "history = [1]\nprint(history[99])",
        "import matplotlib.pyplot as plt\nplt.plot(range(100), [1.0])",
        "best = [][0]\nsummary = best + 1",
        "import not_installed",
    ],
)
def test_a_failure_after_a_warm_up_does_not_hide_the_real_training(between):
    response = read(HEAD, "train('ZZ')", between, "train('XIZ')")
    assert response.observable == "Z0*X2"
    assert sum("The script raised on line" in note for note in response.assumptions) == 1


def test_a_training_that_needs_what_failed_is_not_run_on_a_stale_value():
    code = "label = 'IIZ'\nlater = lambda: train(label)\ntrain('ZZ')\nlabel = {}['real']\nlater()"
    response = read(HEAD, code)
    assert response.observable == "Z0*Z1"
    assert response.premises == ["though part of the script that may train did not run"]


@pytest.mark.parametrize(
    ("code", "is_kept"),
    [
        ("open('missing.csv')", True),
        ("1 / 0\ncircuit.x(0)", False),
        ("circuit.x(5)", False),
        ("1 / 0\ntrain('ZZ')", False),
        ("1 / 0\nnuclei_observable = 'Z0'", False),
        ("1 / 0\nfrom qiskit import transpile", False),
    ],
)
def test_a_circuit_outlives_a_failure_only_if_it_was_complete(code, is_kept):
    parts = HEAD, "circuit = real_amplitudes(2)", code
    if is_kept:
        assert "The script raised on line 14 (FileNotFoundError" in read(*parts).assumptions[0]
    else:
        with pytest.raises(QassayError, match="Line 14: "):
            read(*parts)


@pytest.mark.parametrize(
    "code",
    [
        "import multiprocessing\nwith multiprocessing.Pool(4) as p: p.map(train, ['ZX'])",
        "from concurrent.futures import ProcessPoolExecutor as P\nP().submit(train, 'ZX').result()",
        "with open('results/run 1/log.txt', 'w') as log: train('ZX')",
    ],
)
def test_pools_of_processes_and_unsent_folders_do_not_stop_a_script(code):
    response = read(HEAD, code)
    assert (response.observable, response.assumptions) == ("X0*Z1", [])


@pytest.mark.parametrize("line", ["n = 2", "n = int(sys.argv[1])", "n = int(input('Width: '))"])
def test_a_width_is_set_without_editing(line):
    response = read(HEAD, "import sys", line, "train('Z' * n)", params={"n": 4})
    assert (response.circuit.qubit_count, response.settable["n"].integer) == (4, 4)


@pytest.mark.parametrize(("declared", "premises"), [("X1*Z0", 0), ("Z1", 1)])
def test_a_declared_observable_comes_first_and_says_if_it_differs(declared, premises):
    response = read(HEAD, "train('XZ')", f"nuclei_observable = {declared!r}")
    assert (response.observable, len(response.premises)) == (declared, premises)
