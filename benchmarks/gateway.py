"""What the gateway adds to a call, and how it stands idle sockets and overload."""

import asyncio
import contextlib
import functools
import gc
import itertools
import json
import random
import resource
import secrets
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import grpc
import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect

from clusters import CORES, chain_job, new_lab, pinned, verdict
from harness import timed
from load.ansatz_questions import inspection, propagation
from load.chains import Chain
from load.doors import GrpcDoor, SocketDoor
from load.questions import Question
from load.usage import cpu_seconds
from qassay_gateway.routes import ROUTES
from qassay_wire.channels import TOKEN_KEY, bearer, open_bare_aio_channel
from qassay_wire.protocol import to_json
from qassay_wire.status import error_from_rpc
from support.process_clusters import SERVICE_TOKEN
from support.servers import Server

SOCKETS = 1000
SMALL = Chain(4, 2)
TIMING_SECONDS = 7
FLOOD_SECONDS = 24
FLOOD_CONNECTIONS = 8
LIGHT_TOKEN = secrets.token_hex(32)

Draw = Callable[[], Question]


def overhead(gateway: Server, replica: Server, when: str) -> bool:
    """Times each door against the same call made to the replica, in turns of shuffled order."""
    doors = {
        "direct": GrpcDoor(replica.grpc_address, SERVICE_TOKEN),
        "gRPC": GrpcDoor(gateway.grpc_address, gateway.token),
        "WebSocket": SocketDoor(gateway.ws_url, gateway.token),
    }
    results = []
    for name, question in {"Inspect": inspection(SMALL), "a job": propagation(SMALL)}.items():
        for door in doors.values():
            question.check(door.ask(question))
        seconds = defaultdict(list)
        deadline, spent = time.monotonic() + TIMING_SECONDS, cpu_seconds(gateway.pid)
        while time.monotonic() < deadline:
            for way in random.sample(list(doors), len(doors)):
                ask = functools.partial(doors[way].ask, question)
                seconds[way].append(timed(ask, time.perf_counter))
        direct = seconds.pop("direct")
        each = (cpu_seconds(gateway.pid) - spent) / (2 * len(direct))
        print(
            f"{name}{when}: {np.median(direct) * 1e3:.1f} ms directly, over {len(direct)} turns; "
            f"{each * 1e3:.1f} ms of the gateway's CPU"
        )
        for way, own in seconds.items():
            added = np.median(np.subtract(own, direct))
            finding = f"  By {way} it adds {added * 1e3:.2f} ms at p50"
            results.append(verdict(finding, "5 ms", added < 0.005))
    for door in doors.values():
        door.close()
    return all(results)


@contextlib.asynccontextmanager
async def idle_sockets(gateway: Server) -> AsyncIterator[list[ClientConnection]]:
    sockets, url = [], gateway.ws_url
    try:
        for _ in range(SOCKETS):
            sockets.append(socket := await connect(url, proxy=None, ping_interval=None))
            await socket.send(json.dumps({"type": "authenticate", "token": gateway.token}))
            assert json.loads(await socket.recv()) == {"type": "authenticated"}
        yield sockets
    finally:
        await asyncio.gather(*(socket.close() for socket in sockets))


async def still_answers(socket: ClientConnection) -> bool:
    await socket.send(json.dumps({"type": "trainability_cancel", "job_id": "none"}))
    return json.loads(await socket.recv())["type"] == "trainability_cancelled"


class Caller:
    """Sends calls that do not wait for each other, and keeps their times by outcome."""

    def __init__(self, gateway: Server, token: str, connections: int) -> None:
        self._channels = [open_bare_aio_channel(gateway.grpc_address) for _ in range(connections)]
        self._turns, self._token = itertools.cycle(self._channels), (TOKEN_KEY, bearer(token))
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)
        self.answers: list[tuple[Question, object]] = []

    async def ask(self, question: Question) -> None:
        route, began = ROUTES[question.method], time.perf_counter()
        forms = route.request_type.SerializeToString, route.response_type.FromString
        start = next(self._turns).unary_stream(route.path, *forms)
        try:
            responses = [each async for each in start(question.request, metadata=[self._token])]
            self.answers.append((question, responses[-1]))
            outcome = "served"
        except grpc.aio.AioRpcError as failure:
            if (error := error_from_rpc(failure)).code != route.busy_code:
                raise error from None
            outcome = "refused"
        self.seconds[outcome].append(time.perf_counter() - began)

    async def keep_asking(self, questions: list[Question], rate: float) -> None:
        """Asks at a steady rate until it is cancelled, which cancels what is unanswered."""
        began = time.monotonic()
        async with asyncio.TaskGroup() as calls:
            for count, question in enumerate(itertools.cycle(questions)):
                await asyncio.sleep(began + count / rate - time.monotonic())
                calls.create_task(self.ask(question))

    async def aclose(self) -> None:
        for channel in self._channels:
            await channel.close()
        for question, answer in self.answers:
            question.check(to_json(answer))


async def overload(gateway: Server, name: str, draw: Draw) -> bool:
    """One token floods a lane at ten times its capacity, while another asks one call at a time."""
    questions = [draw() for _ in range(40)]
    async with contextlib.aclosing(Caller(gateway, gateway.token, 1)) as caller:
        began = time.perf_counter()
        await asyncio.gather(*map(caller.ask, questions))
        capacity = len(questions) / (time.perf_counter() - began)
    heavy = Caller(gateway, gateway.token, FLOOD_CONNECTIONS)
    light, memory, starved = Caller(gateway, LIGHT_TOKEN, 1), [], core_wait(gateway)
    async with contextlib.aclosing(heavy), contextlib.aclosing(light), asyncio.TaskGroup() as tasks:
        flood = tasks.create_task(heavy.keep_asking(questions, 10 * capacity))
        deadline, spent = time.monotonic() + FLOOD_SECONDS, cpu_seconds(gateway.pid)
        while time.monotonic() < deadline:
            await light.ask(random.choice(questions))
            await asyncio.sleep(0.25)
            memory.append(resident(gateway))
        spent = cpu_seconds(gateway.pid) - spent
        flood.cancel()
    starved = core_wait(gateway) - starved
    refused, served = heavy.seconds["refused"], heavy.seconds["served"]
    print(
        f"{name} at {10 * capacity:.0f}/s for {FLOOD_SECONDS} s: {len(served)} served, "
        f"{len(refused)} refused; {spent / (len(served) + len(refused)) * 1e3:.1f} ms of the "
        f"gateway's CPU for each, and it waited {starved:.1f} s in all for a core"
    )
    p50, p99 = np.percentile(refused or [np.inf], [50, 99])
    # The queue fills in the first third.
    middle, last = (statistics.median(third) for third in np.array_split(memory, 3)[1:])
    waits, turned_away = light.seconds["served"] or [np.inf], len(light.seconds["refused"])
    typical, worst = np.percentile(waits, [50, 99])
    results = [
        verdict(f"  Refusals: p50 {p50 * 1e3:.1f} ms, p99 {p99 * 1e3:.1f} ms", "100 ms", p99 < 0.1),
        verdict(
            f"  Memory: {memory[0]:.1f} MiB at first, {middle:.1f} in the middle third, "
            f"{last:.1f} in the last",
            "+2 MiB",
            last - middle < 2,
        ),
        verdict(
            f"  The light caller: {turned_away} refused; p50 {typical * 1e3:.0f} ms, "
            f"p99 {worst * 1e3:.0f} ms; the flood's p50 {statistics.median(served):.1f} s",
            "1 s",
            not turned_away and worst < 1,
        ),
    ]
    return all(results)


def resident(server: Server) -> float:
    """Returns MiB. Unlike a share of common pages, this does not move as other processes do."""
    return psutil.Process(server.pid).memory_info().rss / 2**20


def core_wait(server: Server) -> float:
    """Returns the seconds that its event loop was kept from running, which a busy machine shows."""
    return int(Path(f"/proc/{server.pid}/schedstat").read_text().split()[1]) / 1e9


async def measure(gateway: Server, replica: Server) -> bool:
    results = [await asyncio.to_thread(overhead, gateway, replica, "")]
    before = resident(gateway)
    async with idle_sockets(gateway) as sockets:
        opened, each = time.monotonic(), (resident(gateway) - before) * 1024 / SOCKETS
        results += [
            await asyncio.to_thread(
                overhead, gateway, replica, f", beside {SOCKETS:,} idle sockets"
            ),
            await overload(gateway, "Jobs", lambda: chain_job(Chain(10, 8, 5), 256)),
            await overload(gateway, "Inspects", lambda: inspection(Chain(20, 12))),
        ]
        alive = sum(await asyncio.gather(*map(still_answers, sockets)))
        finding = f"{alive:,} sockets answer after {time.monotonic() - opened:.0f} s idle"
        results.append(verdict(f"{finding}, at {each:.0f} KiB each", "all", alive == SOCKETS))
    return all(results)


def main() -> bool:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * SOCKETS, most), most))
    with new_lab() as lab, tempfile.TemporaryDirectory() as folder:
        tokens = Path(folder, "tokens")
        tokens.write_text(f"light={LIGHT_TOKEN}\n")
        # As if the gateway had a node of its own.
        with pinned(CORES[0]):
            _, replica = lab.replicas("runner", "trainability")
        with pinned(CORES[-1]):
            gateway = lab.gateway("trainability", tokens_file=tokens)
        # A collection here, with Qiskit and every socket to go through, would be timed as a call.
        gc.disable()
        return asyncio.run(measure(gateway, replica))


if __name__ == "__main__":
    sys.exit(not main())
