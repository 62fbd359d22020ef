"""Questions about the example workflow, for lint and the runner."""

import functools
import json
from pathlib import Path
from random import Random

from load.chains import ising_energy
from load.questions import Json, Question, expect, label
from qassay.files.workflow_files import read_workflow
from qassay.v1.lint_pb2 import LintWorkflowRequest
from qassay.v1.runner_pb2 import (
    EstimateWorkflowRequest,
    RunWorkflowRequest,
    ValidateWorkflowRequest,
)
from qassay.v1.workflow_pb2 import Workflow
from qassay_wire.protocol import params_to_proto
from qassay_wire.values import value_to_proto

_FOLDER = Path(__file__).parents[2] / "examples" / "workflows" / "ising-chain-energy"


def lint_workflow(random: Random) -> Question:
    """The workflow is clean, but for one planted import."""
    path, line = f"src/m{random.getrandbits(48):x}.py", random.randint(1, 200)
    request = LintWorkflowRequest(workflow=_workflow())
    request.workflow.files.add(path=path, content=b"pass\n" * (line - 1) + b"import pandas\n")

    def check(answer: Json) -> None:
        found = [(each["code"], each["path"], each["line"]) for each in answer["findings"]]
        expect("The list of findings", found, [("E040", path, line)])

    return Question("LintWorkflow", request, check)


def run_workflow(random: Random) -> Question:
    spins = random.randint(3, 5)
    couplings = [random.uniform(0.5, 1.5) for _ in range(spins - 1)]
    fields = [random.uniform(0.5, 1.5) for _ in range(spins)]
    problem = value_to_proto({"couplings": couplings, "fields": fields}, "input")

    def check(answer: Json) -> None:
        result, lowest = answer["result"], ising_energy(couplings, fields)
        expect("The exact energy", result["baseline_objective"], lowest)
        highest = result["objective"] + 7 * result["answer"]["standard_error"]
        expect("The variational bound's truth", highest >= lowest, True)

    request = RunWorkflowRequest(workflow=_workflow(), input=problem, seed=random.getrandbits(31))
    return Question("RunWorkflow", request, check)


def estimate_workflow(random: Random) -> Question:
    spins, shots = random.randint(3, 10), random.randint(100, 100_000)
    problem = value_to_proto({"couplings": [1] * (spins - 1), "fields": [1] * spins}, "input")
    run = RunWorkflowRequest(
        workflow=_workflow(), input=problem, params=params_to_proto({"shots": shots})
    )

    def check(answer: Json) -> None:
        got = [answer["estimate"][key] for key in ("qubits", "shots_on_target")]
        expect("The qubits and the shots", got, [spins, 2 * shots])

    return Question("EstimateWorkflow", EstimateWorkflowRequest(run=run), check)


def validate_workflow(random: Random) -> Question:
    """Its one case has a bound that no measured energy can meet."""
    name, request = label(random), ValidateWorkflowRequest(workflow=_workflow())
    case = {"name": name, "input_file": "examples/critical_4.json", "seed": random.getrandbits(31)}
    cases = {"cases": [case | {"params": {"layers": 1}, "expect": {"max_abs_error": 0}}]}
    [file] = (file for file in request.workflow.files if file.path == "benchmarks/cases.yaml")
    file.content = json.dumps(cases).encode()

    def check(answer: Json) -> None:
        got = [answer["passed"], [[case["name"], case["passed"]] for case in answer["cases"]]]
        expect("The outcomes", got, [False, [[name, False]]])

    return Question("ValidateWorkflow", request, check)


@functools.cache
def _workflow() -> Workflow:
    return read_workflow(_FOLDER)
