"""One socket's large or superseded requests, by the order of events on one event loop."""

import asyncio
import contextlib
import json
import threading

import pytest

from qassay.v1 import discovery_pb2, editor_pb2, runner_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_frontends import notebooks
from qassay_gateway import messages
from qassay_gateway.connection import SocketSession
from qassay_server.problems import cells
from qassay_server.problems.problem import pose_problem
from qassay_wire.protocol import from_json, to_json
from qassay_wire.values import value_to_proto

COUNT = 10_000
NAMES = [f"t[{k}]" for k in range(COUNT)]


class Socket:
    id = "socket"

    def __init__(self):
        self.incoming, self.outgoing = asyncio.Queue(), asyncio.Queue()
        self.recv, self.send = self.incoming.get, self.outgoing.put
        self.wait_closed = asyncio.Event().wait

    def ask(self, kind, **fields):
        self.incoming.put_nowait(json.dumps({"type": kind, "code": "pass", **fields}))

    async def until(self, kind):
        answers = []
        while not answers or answers[-1]["type"] != kind:
            answers.append(json.loads(await self.outgoing.get()))
        return answers


class Router:
    """Gives every call one response."""

    def __init__(self, response):
        self.response = response

    async def call(self, method, request, caller):
        return self.response

    async def stream(self, method, request, caller):
        yield self.response


class SlowRunner:
    """Ends a call only when told to. A script is the number of its circuit's qubits."""

    def __init__(self):
        self.events, self.ends = [], {}

    async def call(self, method, request, caller):
        code = request.source.code
        self.events.append(f"start {code}")
        try:
            await self.ends.setdefault(code, asyncio.Event()).wait()
        except asyncio.CancelledError:
            self.events.append(f"stop {code}")
            raise
        return runner_pb2.ExecuteScriptResponse(snapshot={"qubit_count": int(code)})

    async def end(self, code):
        self.ends[code].set()
        await settle()


async def settle():
    for _ in range(100):
        await asyncio.sleep(0)


@contextlib.asynccontextmanager
async def connected(router):
    socket = Socket()
    connection = SocketSession(socket, lambda: "owner", router, None, asyncio.Event())
    serving = asyncio.create_task(connection.serve())
    try:
        async with asyncio.timeout(60):
            yield socket
    finally:
        serving.cancel()
        await asyncio.wait([serving])


def job(**fields):
    return pb.AnalyzeResponse(result=pb.JobResult(**fields))


def editor_run(**fields):
    return runner_pb2.ExecuteScriptResponse(**fields)


ROWS = [{"name": name, "variance": 0.5, "variance_ci95": {"high": 1}} for name in NAMES]
NESTED = {"rows": [{"inner": [[k * 10**9] * 50 for k in range(50)]} for _ in range(40)]}
START = {"kind": "trainability_start", "job_id": "j"}
# A request, the last message of its answer, the response, and where that appears in the message.
LARGE = {
    "parameters": (
        START,
        "trainability_result",
        job(results={"gradients": {"per_parameter": ROWS}}),
        lambda response: to_json(response.result),
    ),
    "nested values": (
        START,
        "trainability_result",
        job(provenance={"params": {"table": value_to_proto(NESTED, "table")}}),
        lambda response: to_json(response.result),
    ),
    "inspect": (
        {"kind": "trainability_inspect"},
        "trainability_inspected",
        pb.InspectResponse(parameter_gates=[{"parameter": name} for name in NAMES]),
        to_json,
    ),
    "audit": (
        {"kind": "discovery_evaluators"},
        "discovery_evaluators_result",
        discovery_pb2.AuditResponse(audit={"checks": [{"id": name} for name in NAMES]}),
        to_json,
    ),
    "counts": (
        {"kind": "execute"},
        "result",
        editor_run(simulation={"measurements": {f"{k:030b}": k for k in range(2 * COUNT)}}),
        lambda response: {"data": to_json(response.simulation)},
    ),
    "gates": (
        {"kind": "parse"},
        "snapshot",
        editor_run(snapshot=editor_pb2.Snapshot(gates=[{"type": "H", "targets": [0]}] * COUNT)),
        lambda response: {},
    ),
}


@pytest.mark.parametrize("case", LARGE)
def test_other_sockets_are_answered_throughout_a_large_message(case):
    request, last, response, expected = LARGE[case]

    async def scenario():
        async with connected(Router(response)) as busy, connected(None) as bystander:
            busy.ask(**request)
            answer, served = asyncio.create_task(busy.until(last)), 0
            while not answer.done():
                bystander.ask("lint")
                await bystander.until("lint_result")
                served += 1
            return answer.result()[-1], served

    message, served = asyncio.run(scenario())
    assert served >= 5
    for key, value in expected(response).items():
        assert json.dumps(message[key]) == json.dumps(value)


@pytest.mark.parametrize(
    ("fields", "last"),
    [({"kind": "trainability_inspect"}, "trainability_inspected"), (START, "trainability_result")],
)
def test_other_sockets_are_answered_while_a_large_request_is_read(monkeypatch, fields, last):
    reading, served, waits = threading.Event(), threading.Event(), []

    def read_slowly(*arguments):
        reading.set()
        waits.append(served.wait(3))
        return from_json(*arguments)

    async def scenario():
        async with connected(Router(job())) as busy, connected(None) as bystander:
            busy.ask(**fields, params={"names": NAMES})
            await asyncio.to_thread(reading.wait)
            bystander.ask("lint")
            await bystander.until("lint_result")
            served.set()
            await busy.until(last)

    monkeypatch.setattr(messages, "from_json", read_slowly)
    asyncio.run(scenario())
    assert waits == [True]


def test_a_notebooks_cells_are_never_found_on_the_event_loop(monkeypatch):
    threads = []

    def note_thread(*_):
        threads.append(threading.current_thread())
        return "# The code cells of a notebook.\n"

    class Failing:
        async def call(self, *_):
            raise QassayError("execution_error", "It failed.", line=1)

        async def stream(self, *arguments):
            yield pb.AnalyzeResponse(started={})
            await self.call(*arguments)

    async def scenario():
        notebook = json.dumps({"cells": NAMES})
        async with connected(Failing()) as socket:
            socket.ask("trainability_inspect", code=notebook)
            await socket.until("error")
            socket.ask(**START, code=notebook)
            await socket.until("trainability_result")
        source = runner_pb2.Source(code=notebook)
        problem = await pose_problem(source, runner_pb2.BuildCircuitResponse(), "")
        await cells.add_cells(pb.JobResult(), problem.script)

    monkeypatch.setattr(notebooks, "notebook_to_script", note_thread)
    monkeypatch.setattr(cells, "_fill", note_thread)
    asyncio.run(scenario())
    assert len(threads) == 4 and threading.main_thread() not in threads


def outline(answers):
    """Returns each snapshot's width, `-` for a superseded one, and the type of anything else."""
    return " ".join(
        "-"
        if answer == {"type": "snapshot", "data": None, "superseded": True}
        else str((answer.get("data") or {}).get("qubit_count", answer["type"]))
        for answer in answers
    )


@pytest.mark.parametrize(
    ("run", "ending"), [("execute", "9 result"), ("run_python", "python_result")]
)
def test_a_run_waits_for_no_superseded_parse_and_each_request_is_answered_in_order(run, ending):
    async def scenario():
        runner = SlowRunner()
        async with connected(runner) as socket:
            for code in "123":
                socket.ask("parse", code=code)
                socket.ask("lint")
                await settle()
            socket.ask(run, code="9")
            await settle()
            assert sorted(runner.events) == ["start 1", "start 3", "start 9", "stop 1"]
            await runner.end("9")
            assert socket.outgoing.empty()
            await runner.end("3")
            return await socket.until(ending.split()[-1])

    expected = f"- lint_result - lint_result 3 lint_result {ending}"
    assert outline(asyncio.run(scenario())) == expected


def test_steady_typing_still_draws_and_the_drawing_is_not_cleared_meanwhile():
    async def scenario():
        runner = SlowRunner()
        async with connected(runner) as socket:
            for code in "1234":
                socket.ask("parse", code=code)
                await settle()
            await runner.end("1")
            assert runner.events == ["start 1", "start 4"]
            assert outline(await socket.until("snapshot")) == "1"
            assert socket.outgoing.empty()
            await runner.end("4")
            assert outline([(await socket.until("snapshot"))[0] for _ in range(3)]) == "- - 4"

    asyncio.run(scenario())


def test_superseded_parses_leave_their_places_in_the_queue_to_a_run():
    async def scenario():
        runner = SlowRunner()
        async with connected(runner) as socket:
            for code in range(1, 101):
                socket.ask("parse", code=str(code))
            socket.ask("execute", code="200")
            for _ in range(3):
                await settle()
            assert socket.outgoing.empty()
            await runner.end("100")
            await runner.end("200")
            return await socket.until("result")

    assert outline(asyncio.run(scenario())) == "- " * 99 + "100 200 result"


def test_runs_take_turns():
    async def scenario():
        runner = SlowRunner()
        async with connected(runner) as socket:
            socket.ask("execute", code="1")
            socket.ask("execute", code="2")
            await settle()
            assert runner.events == ["start 1"]
            await runner.end("1")
            await runner.end("2")
            assert outline(await socket.until("result") + await socket.until("result")) == (
                "1 result 2 result"
            )

    asyncio.run(scenario())
