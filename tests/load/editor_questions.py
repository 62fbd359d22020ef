"""Questions from an editor, which draws a script's circuit and runs it."""

import math
from random import Random

from load.questions import Json, Question, expect
from qassay.v1.runner_pb2 import ExecuteScriptRequest, ParseScriptRequest, RunScriptRequest, Source

_TILTED_PAIR = """\
from qiskit import QuantumCircuit

qc = QuantumCircuit(2)
qc.ry({angle!r}, 0)
qc.cx(0, 1)
"""


def parse_script(random: Random) -> Question:
    angle, source = _tilted_pair(random)

    def check(answer: Json) -> None:
        gates = [[gate["type"], gate["params"]] for gate in answer["snapshot"]["gates"]]
        expect("The list of gates", gates, [["RY", [angle]], ["CNOT", []]])

    return Question("ParseScript", ParseScriptRequest(source=source), check)


def execute_script(random: Random) -> Question:
    angle, source = _tilted_pair(random)

    def check(answer: Json) -> None:
        amplitudes = [each["re"] for each in answer["simulation"]["state_vector"]]
        expect("The state", amplitudes, [math.cos(angle / 2), 0.0, 0.0, math.sin(angle / 2)])

    return Question("ExecuteScript", ExecuteScriptRequest(source=source), check)


def run_script(random: Random) -> Question:
    count = random.randint(1, 100_000)

    def check(answer: Json) -> None:
        expect("The output", answer["report"]["stdout"], f"{count * (count - 1) // 2}\n")

    request = RunScriptRequest(source=Source(code=f"print(sum(range({count})))"))
    return Question("RunScript", request, check)


def _tilted_pair(random: Random) -> tuple[float, Source]:
    angle = random.uniform(0.1, 3)
    return angle, Source(code=_TILTED_PAIR.format(angle=angle))
