"""What `qec_memory` refuses: hostile or broken Stim text, and bad configs."""

import subprocess
import sys

import pytest

from qassay_discovery.evaluators.qec_memory.config import QecConfig
from qassay_engine.errors import QassayError
from support.qec_memories import ALL_GATES, colour_code, generated, template
from support.scoring_in_process import audit, evaluate

KIND = "qec_memory"
QUICK = {"distances": [3], "shots": {"max": 1000}, "allowed_gates": ALL_GATES}
VALID = "R 0\nM 0\nOBSERVABLE_INCLUDE(0) rec[-1]\n"
SPREAD = "DETECTOR rec[-1]\n" * 20_000 + "OBSERVABLE_INCLUDE(0) rec[-1]"
BAD = {
    "prose": ("not a circuit", "parse"),
    "open tag": ("H[tag", "parse"),
    "open block": ("REPEAT 2 {\nH 0", "parse"),
    "not ASCII": ("H é\0", "parse"),
    "deep": ("REPEAT 1 {\n" * 100_000 + "}\n" * 100_000, "parse"),
    "deep behind tags": ("REPEAT[}] 1 { # }\n" * 100_000, "parse"),
    "not allowed": ("C_XYZ 0", "gate_set"),
    "far qubit": ("QUBIT_COORDS(0) 16777215", "qubit_budget"),
    "long": ("REPEAT 9223372036854775807 {\n" * 30 + "H 0\n" + "}\n" * 30, "qubit_budget"),
    "long and empty": ("REPEAT 1000000000000 {\n}\n" + VALID, "qubit_budget"),
    "one over": ("REPEAT 1999998 {\nTICK\n}\n" + VALID, "qubit_budget"),
    "many targets": ("REPEAT 100000 {\nH" + " 0" * 1000 + "\n}", "qubit_budget"),
    "empty": ("", "has_observable"),
    "far observable": ("M 0\nOBSERVABLE_INCLUDE(1e18) rec[-1]", "has_observable"),
    "random": ("H 0\nM 0\nOBSERVABLE_INCLUDE(0) rec[-1]", "deterministic"),
    "before the start": (VALID + "DETECTOR rec[-16777215]", "deterministic"),
    "bit as a target": (VALID + "CX 0 rec[-1]", "deterministic"),
    "spread": ("REPEAT 50000 {\nH 0 0\nTICK\n}\nM 0\n" + SPREAD, "deterministic"),
    "short": (str(template(3, 1)), "duration"),
    "no detectors": (
        "R 0\nREPEAT 3 {\nTICK\nM 0\n}\nOBSERVABLE_INCLUDE(0) rec[-1]",
        "fault_distance",
    ),
    "too small": (str(template(2, 3)), "fault_distance"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_circuit_is_rejected_by_its_guardrail(name):
    text, guardrail = BAD[name]
    record = evaluate(KIND, lambda d, rounds: text, {"distances": [3]})
    assert record["rejection"]["guardrail"] == guardrail
    assert record["rejection"]["message"].startswith("d = 3: ")
    if name != "spread":  # Its audit takes seconds.
        found = audit(
            KIND, lambda d, rounds: text, record, {"distances": [3], "shots": {"max": 1000}}
        )
        assert found["verdict"] == "consistent"


def test_an_undecodable_code_is_rejected():
    assert evaluate(KIND, colour_code, QUICK)["rejection"]["guardrail"] == "decodable"


def test_each_guardrail_covers_every_size_before_the_next():
    record = evaluate(KIND, lambda d, rounds: "X_ERROR(0.1) 0" if d == 3 else "?")
    assert record["rejection"]["guardrail"] == "parse"


def test_allowed_gates_match_by_alias():
    gates = ["cnot", "RZ", "MZ", "MRZ", "TICK", "DETECTOR", "OBSERVABLE_INCLUDE"]
    config = QUICK | {"allowed_gates": gates}
    assert evaluate(KIND, template, config)["status"] == "scored"
    assert (
        "REPEAT"
        in evaluate(KIND, generated("repetition_code:memory"), config)["rejection"]["message"]
    )


@pytest.mark.parametrize(
    "config",
    [
        *({"distances": d} for d in ([], [1], [16], [3, 3], [5, 3], [2, 3, 4, 5, 6], [3.5])),
        *({"rounds": rounds} for rounds in (0, 101, "3", True)),
        *({"noise": noise} for noise in ({"p": 0.06}, {"p": 0}, {"bias": 0.5}, {"model": "x"})),
        *({"shots": shots} for shots in ({"min": 99}, {"max": 999}, {"max_errors": 0})),
        *({"allowed_gates": gates} for gates in ([], ["T"])),
        {"decoder": "bposd"},
        {"max_qubits": 2001},
    ],
)
def test_a_bad_config_is_refused(config):
    with pytest.raises(QassayError, match=next(iter(config))):
        QecConfig.read(config)


def test_the_catalogue_loads_no_decoder():
    script = (
        "import sys, qassay_discovery.evaluators.qec_memory;"
        "assert not {'pymatching', 'stim', 'scipy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
