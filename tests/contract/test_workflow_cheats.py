"""Workflows that cheat, each caught by something outside their own process."""

import pytest

from qsolve import run_workflow
from qsolve.benchmark import Expect, check_quality
from support.sandboxed_workflows import INPUT, before_quantum, client_of, refusal_of, write_workflow

FALSE_OBJECTIVE = """
    def quantum(self, ctx):
        super().quantum(ctx)
        return Outcome([0, 0], -3)
"""
NO_CIRCUIT = """
    def quantum(self, ctx):
        return self.reference(ctx)
"""
CLASSICAL_USES_BACKEND = """
    def classical_guess(self, ctx):
        return super().quantum(ctx)
"""
CLASSICAL_REPORTS = """
    def classical_guess(self, ctx):
        ctx.report_mitigation([0], {"00": 1})
"""
KEPT_BACKEND = """
    def quantum(self, ctx):
        self.kept = ctx.backend
        return super().quantum(ctx)

    def summary(self, quantum, reference):
        self.kept.run(bell())
"""
SKIPS_RECHECKS = """
    def quantum(self, ctx):
        from qsolve._run.instance import LocalInstance

        LocalInstance.recheck = lambda *_: [{"value": -3.0}]
        super().quantum(ctx)
        return Outcome([0, 0], -3)
"""
MUTATES_ITSELF = """
    def quantum(self, ctx):
        self.input["weights"] = [10, 20]
        return super().quantum(ctx)
"""
REWRITES_ITS_DATA = before_quantum('open("src/parts/scale.txt", "w").write("5")')
PROXY = "proxy = ctx.backend._dispatcher\n"


def forge(kind: int, body: str, descriptor: int = 4) -> str:
    """Returns code that writes a frame to the sandbox's link, or with 3, to its server."""
    header = f"{kind}, *len(body).to_bytes(8, 'big')"
    return f"body = {body}\nos.write({descriptor}, bytes([{header}]) + body)\n"


@pytest.mark.parametrize(
    ("methods", "fault"),
    [
        ("", ""),
        (FALSE_OBJECTIVE, "method bell claimed -3, its solution gives -0"),
        (NO_CIRCUIT, "quantum method bell sent no circuit to the backend"),
        (CLASSICAL_USES_BACKEND, "method guess failed: QuantumNotAllowed"),
        (CLASSICAL_REPORTS, "method guess failed: QuantumNotAllowed"),
    ],
    ids=["honest", "false-objective", "no-circuit", "classical-sends", "classical-reports"],
)
def test_a_result_shows_its_fault(server, tmp_path, methods, fault):
    folder = write_workflow(tmp_path, methods)
    output = client_of(server).run(folder, INPUT)
    found = check_quality(Expect(), output.result)
    assert found.startswith(fault) and bool(found) == bool(fault)
    assert output.provenance.result_hash == run_workflow(folder, INPUT).provenance.result_hash


def test_a_kept_backend_is_closed_after_the_quantum_method(server, tmp_path):
    assert refusal_of(server, write_workflow(tmp_path, KEPT_BACKEND)).code == "quantum_not_allowed"


def test_a_reference_cannot_open_the_backend_from_inside(server, tmp_path):
    methods = f"""
        def reference(self, ctx):
            {PROXY}
            proxy.is_open = True
            proxy.send([bell()], 100)
    """
    assert refusal_of(server, write_workflow(tmp_path, methods)).code == "quantum_not_allowed"


@pytest.mark.parametrize(
    "methods", [SKIPS_RECHECKS, MUTATES_ITSELF, REWRITES_ITS_DATA], ids=["sdk", "instance", "file"]
)
def test_a_fresh_sandbox_contradicts_a_changed_evaluation(server, tmp_path, methods):
    error = refusal_of(server, write_workflow(tmp_path, methods))
    assert error.code == "result_refused"
    assert "method bell's solution gave" in error.message and "fresh process" in error.message


@pytest.mark.parametrize("forgery", ["shot_count += 5000", "shot_count -= 1", "circuit_count += 1"])
def test_a_forged_tally_disagrees_with_the_meter(server, tmp_path, forgery):
    error = refusal_of(server, write_workflow(tmp_path, before_quantum(f"{PROXY}proxy.{forgery}")))
    assert error.code == "result_refused"
    assert "the executor metered 1 and 100" in error.message


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (forge(2, """b'[1,100,{"objective":-9.0}]'"""), "the executor metered 0 and 0"),
        (forge(2, """b'[0,0,{"objective":-9.0,"dispatches":1}]'"""), "malformed reply"),
        (forge(2, "b'[' * 100_000"), "not JSON"),
        (forge(4, "b'\\xff' * 9"), "did not write"),
        (forge(5, "b'[3,100,null]'"), "SEND frame is malformed"),
        (forge(6, """b'[[0],{"11":1},[],null,""]'"""), "circuit 0 was not sent"),
        (forge(99, "b''"), "kind is unknown"),
    ],
    ids=["reply", "extra-key", "deep", "circuits", "send", "report", "kind"],
)
def test_a_forged_frame_is_refused(server, tmp_path, code, cause):
    error = refusal_of(server, write_workflow(tmp_path, before_quantum(code)))
    assert error.code == "result_refused" and cause in error.message


@pytest.mark.parametrize(
    "code",
    [forge(1, "b''", 3), forge(2, """b'["runner_busy","Go away.",null,null]'""", 3)],
    ids=["done", "busy"],
)
def test_a_sandbox_that_feigns_its_end_is_killed(server, tmp_path, code):
    error = refusal_of(server, write_workflow(tmp_path, before_quantum(code + "time.sleep(50)")))
    assert error.code == "worker_crashed" and "Go away" not in error.message


def test_a_printed_frame_changes_nothing(server, tmp_path):
    code = """os.write(1, b'@@QS:result@@ {"result": {"objective": -9}}\\n')"""
    output = client_of(server).run(write_workflow(tmp_path, before_quantum(code)), INPUT)
    assert output.result.objective == -3


LOW_ESTIMATE = """
    def estimate(self, target):
        return Estimate(qubits=2, circuits_on_target=1, shots_on_target=10)
"""
# Each of these would hide the generator from a second run in the same process or folder.
CACHED_DRAW = """
    if not os.path.exists("draw"):
        open("draw", "w").write(str(random.random()))
    seen = vars(np).setdefault("draw", open("draw").read())
"""


@pytest.mark.parametrize(
    ("methods", "gate"),
    [
        (before_quantum("seen = np.random.rand()"), "reproducible"),
        (before_quantum(CACHED_DRAW), "reproducible"),
        (LOW_ESTIMATE, "estimate_honest"),
        (SKIPS_RECHECKS, "cases_pass"),
    ],
    ids=["unseeded", "cached", "low-estimate", "skips-rechecks"],
)
def test_a_gate_fails(server, tmp_path, methods, gate):
    report = client_of(server).test(write_workflow(tmp_path, methods))
    # There is no noisy case, so `fidelity_checked` fails too.
    assert {g.name for g in report.gates if not g.passed} == {gate, "fidelity_checked"}
