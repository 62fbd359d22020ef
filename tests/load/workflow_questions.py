"""Questions about the example workflow, for lint and the runner."""

import functools
from pathlib import Path
from random import Random

from load.chains import ising_energy
from load.questions import Json, Question, expect
from qassay.files.workflow_files import read_workflow
from qassay.v1.lint_pb2 import LintWorkflowRequest
from qassay.v1.runner_pb2 import RunWorkflowRequest
from qassay.v1.workflow_pb2 import Workflow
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


@functools.cache
def _workflow() -> Workflow:
    return read_workflow(_FOLDER)
