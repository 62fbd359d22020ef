"""Seeded fuzzing of the WebSocket messages and the observable parser, from valid inputs.

For a longer run, on a server of its own: `PYTHONPATH=tests python -m support.fuzzing SECONDS SEED`.
"""

import collections
import copy
import itertools
import json
import math
import random
import sys
import time

from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, parse_observable
from support.gateway_client import open_client
from support.paths import ROOT
from support.sample_conjectures import BRICKS, claim
from support.servers import start_server

ANSATZ = """\
from qiskit.circuit import ParameterVector, QuantumCircuit
n = min(params.get("n_qubits", 2), 5)
t, x = ParameterVector("t", n), ParameterVector("x", 1)
qc = QuantumCircuit(n)
qc.rx(x[0], 0)
for q in range(n):
    qc.ry(t[q], q)
qc.cz(0, 1)
"""
BOUND = ANSATZ + "bound = qc.assign_parameters([0.3] * (n + 1))\nbound.measure_all()\n"
GHZ = """\
from qiskit import QuantumCircuit
def build(n):
    qc = QuantumCircuit(n)
    # EVOLVE-BLOCK-START
    qc.h(0)
    qc.cx(0, 1)
    # EVOLVE-BLOCK-END
    return qc
"""
OBSERVABLES = (
    *("Z0*Z1 - 0.5*X1", "-1e-3 z0x1 + .5 I0 + 2", "preset:local_z", "PRESET:tfim(h=0.5)"),
    *("preset:heisenberg(delta=-2)", "Y0 Y0 Z1", "preset:zz_chain"),
)
OUR_FAULTS = ("call failed", "request failed", "worker failed", "worker died", "zygote died")

_OUR_CODES = ("_internal", "worker_error", "worker_crashed", "manager_error", "analysis_failed")
_SCRIPT = {"code": ANSATZ, "language": "python", "params": {"n_qubits": 2}}
_FILES = {"filename": "a.py", "circuit": "qc", "files": [{"path": "d/b.txt", "content": "YQ=="}]}
_MARKER = {"start_marker": "# EVOLVE-BLOCK-START"}
_IDS = {"run_id": "r", "candidate_id": "c"}
_EVALUATOR = {"kind": "state_synthesis", "config": {"target": {"kind": "ghz", "n_qubits": 2}}}
_CANDIDATE = {**_IDS, "evaluator": _EVALUATOR, "program": GHZ, "entry": "build", "seed": 1}
_EXAMPLES = ROOT / "examples" / "discovery"
_PROGRAMS = {
    "qec_memory": "surface_code.py",
    "state_synthesis": "ghz.py",
    "trainability_frontier": "frontier.py",
    "vqe_ground_state": "tfim_ansatz.py",
}
_SETTINGS = {
    "gradients": {"samples": 16, "init": "uniform", "method": "auto", "backend": "auto"},
    "scaling": {"scaling": {"qubits": [2, 3], "layers": [1], "qubit_param": "n_qubits"}},
    "lie": {"lie": {"max_dimension": 64, "time_budget_s": 1}},
    "expressibility": {"expressibility": {"pairs": 100, "bins": 10}},
    "entanglement": {"entanglement": {"samples": 20}, "initialization": {"range": [-1, 1]}},
    "landscape": {"landscape": {"resolution": 5, "span": 1.5}},
    "training": {
        "inputs": [{"name": "x", "values": [0.5]}],
        "initialization": {"deviation": 0.1, "around": [{"name": "t", "values": [1, 2]}]},
        "training": {"steps": 5, "restarts": 2},
    },
}
_PLAIN_TYPES = """
    agent_execute authenticate debug_trace discovery_conjecture_schema discovery_evaluators
    environment format hardware_cancel hardware_connect hardware_connected_providers
    hardware_list_jobs hardware_set_credentials hardware_submit lint qec_campaign_start qec_explain
    transpile
"""
# A job's start, with the types of its acknowledgement, its cancel and its last message.
_JOBS = {
    "trainability_start": ("trainability_started", "trainability_cancel", "trainability_result"),
    "discovery_evaluate": (
        *("discovery_evaluate_accepted", "discovery_cancel", "discovery_evaluation"),
    ),
    "discovery_audit": (
        *("discovery_audit_accepted", "discovery_audit_cancel", "discovery_audit_result"),
    ),
    "discovery_conjecture_test": (
        *("discovery_conjecture_started", "discovery_conjecture_cancel"),
        "discovery_conjecture_result",
    ),
}
_NUMBERS = (
    *(0, 1, -1, 2, 3, 7, 64, 1025, 2**31, -(2**31) - 1, 2**63, 10**30, 10**400, 0.5, -0.0),
    *(1e-320, 1e-30, 1e30, 1e308, -1e308, math.nan, math.inf),
)
_TEXTS = (
    *("", " ", "\0", "\ud800", "é𝔤", "\ufeff", "\r\n", "../x", "/", "{0}%s", "*", "[", "x" * 300),
    *("NaN", "1", "python", "stim", "qsharp", "auto", "ppe", "sampling", "screen", "confirm"),
)
_OTHERS = (None, True, False, [], {}, [[]], [None], {"": {}}, [1, "a"], [0] * 300)
_PIECES = (*"XYZIxz0129+-*.e ()=\t\n٣İ", "preset:", "tfim", "1e999", "1e-999", "9" * 5000, "\ud800")


def valid_messages(client):
    """Returns requests that succeed, with every evaluator's default config and a real record."""
    client.send("discovery_evaluate", **_CANDIDATE)
    record = client.until("discovery_evaluation")[-1]["evaluation"]
    examples = [
        {
            "evaluator": {"kind": listed["kind"], "config": listed["default_config"]},
            "program": (_EXAMPLES / _PROGRAMS[listed["kind"]]).read_text(),
            "entry": None,
            "stage": "screen",
        }
        for listed in client.ask("discovery_evaluators")["evaluators"]
    ]
    start = {**_SCRIPT, "job_id": "j", "observable": OBSERVABLES[0]}
    plain = {"code": BOUND, "provider": "ibm", "credentials": {"token": "t"}, "request_id": "q"}
    groups = [
        [("parse", _SCRIPT | _FILES), ("run_python", _SCRIPT)],
        [("execute", _SCRIPT | {"code": BOUND, "shots": 10, "seed": 3})],
        [("trainability_inspect", _SCRIPT | _FILES | {"request_id": "q"})],
        [("trainability_lint", _SCRIPT | {"observable": o, "budget_s": 1}) for o in OBSERVABLES],
        *(
            [("trainability_start", start | {"analyses": [name], "settings": {"seed": 1, **own}})]
            for name, own in _SETTINGS.items()
        ),
        [("discovery_evaluate", _CANDIDATE | {"stage": "screen"})],
        *([("discovery_evaluate", _CANDIDATE | example)] for example in examples),
        [("discovery_audit", _CANDIDATE | {"evaluation": record})],
        [("discovery_mutate", {"program": GHZ, "seed": 1, "count": 2} | _MARKER)],
        [("discovery_program_key", {"program": GHZ, "request_id": "q"})],
        [
            ("discovery_conjecture_test", {"job_id": "j", "conjecture": conjecture, "seed": 1})
            for conjecture in (claim(), BRICKS)
        ],
        [(cancel, _IDS | {"job_id": "j"}) for _, cancel, _ in _JOBS.values()],
        [(kind, plain) for kind in _PLAIN_TYPES.split()],
    ]
    return [[{"type": kind, **fields} for kind, fields in group] for group in groups]


def mutated_frame(rng, groups):
    """Returns a valid request with one to three changes, or now and then with broken syntax."""
    message = copy.deepcopy(rng.choice(rng.choice(groups)))
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        places = list(_places(message))
        # The first place is the type, without which nothing else is read.
        parent, key = rng.choice(places[rng.random() > 0.1 :] or [({"": 0}, "")])
        if rng.random() < 0.1:
            del parent[key]
        else:
            parent[key] = _changed(rng, parent[key], rng.choice(rng.choice(groups)))
    frame = json.dumps(message)
    return _edited(rng, frame, '{}[]",:\\0') if rng.random() < 0.03 else frame


def exchange(client, frame, job_seconds):
    """Returns all the replies to a frame. A job that outlasts `job_seconds` is cancelled."""
    client.socket.send(frame)
    # Each queue answers in order, so these two come after whatever was answered at once.
    client.send("discovery_fence", request_id="fence")
    client.send("hardware_connect", provider="fence")
    replies, fences = [], 0
    while fences < 2:
        reply = client.receive()
        if "fence" in (reply.get("request_id"), reply.get("provider")):
            fences += 1
        else:
            replies.append(reply)
    replies = replies or [client.receive()]
    for acknowledgement, cancel, last in _JOBS.values():
        if replies[0]["type"] == acknowledgement:
            _finish(client, replies, cancel, last, job_seconds)
    return replies


def faults_in(data):
    """Returns the parts of some replies that blame the server."""
    if isinstance(data, dict) and str(data.get("code")).endswith(_OUR_CODES):
        return [data]
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return [fault for part in parts for fault in faults_in(part)]


def try_observable(rng):
    """Returns whether a changed observable parses. It raises if the parser misbehaves."""
    text, width = rng.choice(OBSERVABLES), rng.choice((0, 1, 2, 2, 3, 70))
    for _ in range(rng.randint(1, 3)):
        text = _edited(rng, text, _PIECES)
    try:
        observable = parse_observable(text, width)
    except QassayError as error:
        assert error.code == "invalid_observable" and 0 <= error.column <= len(text), ascii(text)
        return False
    assert all(map(math.isfinite, observable.values())), ascii(text)
    assert parse_observable(format_observable(observable), width) == observable, ascii(text)
    return True


def _finish(client, replies, cancel, last, job_seconds):
    deadline = time.monotonic() + job_seconds
    try:
        while all(reply["type"] != last for reply in replies):
            replies.append(json.loads(client.socket.recv(max(0, deadline - time.monotonic()))))
    except TimeoutError:
        ids = {key: value for key, value in replies[0].items() if key.endswith("_id")}
        client.send(cancel, **ids)
        while not {last, cancel + "led"} <= {reply["type"] for reply in replies}:
            replies.append(client.receive())


def _places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from _places(data[key])


def _changed(rng, value, donor):
    if rng.random() < 0.6:  # A value of the same type gets past the first checks.
        if isinstance(value, str):
            is_edit = rng.random() < 0.6
            return _edited(rng, value, (*_PIECES, *_TEXTS)) if is_edit else rng.choice(_TEXTS)
        if isinstance(value, int | float):
            return rng.choice(_NUMBERS)
        if isinstance(value, list):
            return rng.choice((value * 2, value[::-1], value[1:]))
    parent, key = rng.choice(list(_places(donor)))
    pool = rng.choice((_NUMBERS, _TEXTS, _OTHERS, [parent[key], [value], {"a": value}]))
    return copy.deepcopy(rng.choice(pool))


def _edited(rng, text, pieces):
    start = rng.randint(0, len(text))
    inserted = rng.choice(("", text[start : start + 4], rng.choice(pieces), rng.choice(pieces)))
    return text[:start] + inserted + text[start + rng.choice((0, 0, 1, 1, 3)) :]


def main(seconds, seed):
    rng, endings, found = random.Random(seed), collections.Counter(), 0
    limits = dict.fromkeys(("script_seconds", "execute_seconds", "candidate_seconds"), 5)
    with (
        start_server(warm_up="full", **limits) as server,
        open_client(server.ws_url, server.token) as client,
    ):
        groups, deadline = valid_messages(client), time.monotonic() + seconds
        for count in itertools.count():
            if time.monotonic() > deadline:
                print(f"{count} frames and {100 * count} observables: {dict(endings)}")
                break
            frame = mutated_frame(rng, groups)
            replies = exchange(client, frame, job_seconds=1)
            endings[replies[-1].get("code", replies[-1]["type"])] += 1
            for fault in faults_in(replies):
                found += 1
                print(f"{fault}\n  for {frame:.3000}")
            for _ in range(100):
                try_observable(rng)
        logged = [record for message in OUR_FAULTS for record in server.logged(message)]
    print(*logged, f"{found} faults in replies, and {len(logged)} in the log.", sep="\n")
    return bool(found or logged)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), int(sys.argv[2])))
