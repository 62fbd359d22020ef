"""Prints the tables of docs/operations/sizing.md: what requests cost, and what a lab needs.

Each service runs alone in a process, held to one core. The figures are CPU time and memory, so a
busy machine changes them little.
"""

import contextlib
import math
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import NamedTuple

import psutil

from clusters import CORES, new_lab, pinned
from load.doors import GrpcDoor
from load.mixes import HOURLY, KINDS
from load.questions import Kind
from load.usage import cpu_seconds, mebibytes
from support.process_clusters import Lab
from support.servers import Server

POOLS = ("gateway", *HOURLY)
USERS = (10, 100, 1000)
# Beyond this share of its cores, a pool's queue starts to show in its latency.
UTILIZATION = 0.6
REQUESTS_AT_ONCE = 4
# Each kind is asked until both are reached. The kernel counts CPU time in hundredths of a second.
LEAST_REQUESTS, LEAST_CPU_SECONDS = 6, 2


class Cost(NamedTuple):
    """One kind of request's mean CPU seconds, and its workers' largest memory, by pool."""

    seconds: dict[str, float]
    mebibytes: dict[str, float]


def measure(kind: Kind, door: GrpcDoor, servers: dict[str, Server]) -> Cost:
    random = Random(0)

    def ask() -> None:
        question = kind(random)
        question.check(door.ask(question))

    def spent() -> dict[str, float]:
        return {pool: cpu_seconds(server.pid) for pool, server in servers.items()}

    ask()  # Some zygotes start with their first request.
    peaks = dict.fromkeys(servers, 0.0)
    zygotes = {pool: server.zygotes() for pool, server in servers.items()}
    with ThreadPoolExecutor(1) as thread:
        asking = [thread.submit(ask) for _ in range(2)]
        while not asking[-1].done():
            for pool in servers:
                peaks[pool] = max(peaks[pool], workers_mebibytes(zygotes[pool]))
            time.sleep(0.002)
    for asked in asking:
        asked.result()

    before = after = spent()
    count = 0
    while sum(after.values()) - sum(before.values()) < LEAST_CPU_SECONDS:
        for _ in range(LEAST_REQUESTS):
            ask()
        count, after = count + LEAST_REQUESTS, spent()
    return Cost({pool: (after[pool] - before[pool]) / count for pool in servers}, peaks)


def workers_mebibytes(zygotes: list[psutil.Process]) -> float:
    """Returns the memory that their forks do not share with them."""
    total = 0
    for zygote in zygotes:
        with open(f"/proc/{zygote.pid}/task/{zygote.pid}/children") as listing:  # noqa: PTH123
            workers = listing.read().split()
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += psutil.Process(int(worker)).memory_full_info().uss
    return total / 2**20


def start(lab: Lab) -> dict[str, Server]:
    def replica(pool: str, core: int) -> Server:
        with pinned(CORES[core % len(CORES)]):
            return lab.replica(pool, warm_up="full")

    with ThreadPoolExecutor() as threads:
        replicas = dict(zip(HOURLY, threads.map(replica, HOURLY, range(len(HOURLY))), strict=True))
    return {"gateway": lab.gateway(*HOURLY), **replicas}


def table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    titles = list(titles)
    print("\n| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")


def report(costs: dict[Kind, Cost], idle: dict[str, float]) -> None:
    def milliseconds(seconds: float) -> str:
        return f"{seconds * 1e3:,.0f}" if seconds >= 0.0005 else ""

    table(
        ["Request", "In an hour", *POOLS],
        (
            [f"`{kind.__name__}`", KINDS[kind], *(milliseconds(cost.seconds[p]) for p in POOLS)]
            for kind, cost in costs.items()
        ),
    )

    hourly = {p: sum(KINDS[k] * cost.seconds[p] for k, cost in costs.items()) for p in POOLS}
    users = {pool: UTILIZATION * 3600 / hourly[pool] for pool in POOLS}
    slot = {pool: max(cost.mebibytes[pool] for cost in costs.values()) for pool in POOLS}

    def capacity(pool: str) -> list[str]:
        mix = HOURLY.get(pool, KINDS)
        each = sum(count * costs[k].seconds[pool] for k, count in mix.items()) / sum(mix.values())
        figures = 1 / each, hourly[pool], users[pool], idle[pool], slot[pool]
        return [pool, *(f"{x:,.0f}" if x >= 10 or not x else f"{x:.1f}" for x in figures)]

    titles = "Requests a second per core", "CPU seconds per user-hour", "Users per core"
    table(["Pool", *titles, "MiB per replica", "MiB per slot"], map(capacity, POOLS))

    def sizing(count: int) -> list[object]:
        cores = {pool: math.ceil(count / users[pool]) for pool in POOLS}
        memory = sum(cores[p] * (idle[p] + REQUESTS_AT_ONCE * slot[p]) for p in POOLS) / 1024
        cells = (f"{cores[p]} ({count * hourly[p] / 3600 / cores[p]:.0%})" for p in POOLS)
        return [f"{count:,}", *cells, sum(cores.values()), math.ceil(memory)]

    table(["Users", *POOLS, "Cores", "GiB"], map(sizing, USERS))
    first, second, *_ = sorted(POOLS, key=users.__getitem__)
    print(
        f"\nWith one core in each pool, the first bottleneck is **{first}**, at about "
        f"{users[first]:.0f} users.\nThe next is {second}, at about {users[second]:.0f}."
    )


if __name__ == "__main__":
    with new_lab() as lab:
        servers = start(lab)
        gateway = servers["gateway"]
        with contextlib.closing(GrpcDoor(gateway.grpc_address, gateway.token)) as door:
            costs = {kind: measure(kind, door, servers) for kind in KINDS}
        report(costs, {pool: mebibytes(server.pid) for pool, server in servers.items()})
