"""Throughput of two trainability replicas against one, each pinned to a core. All is wall time."""

import contextlib
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from clusters import CORES, chain_job, new_lab, pinned, samples_for, verdict
from harness import timed
from load.chains import Chain
from load.doors import GrpcDoor
from support.process_clusters import Lab, wait_for_replicas
from support.servers import Server, wait_until

CHAIN = Chain(14, 14, 7)
# Twice a replica's slots, so that half of them wait in the gateway's queue.
JOBS_PER_REPLICA = 8
ROUNDS = 5


def add_under_load(lab: Lab, gateway: Server, door: GrpcDoor, samples: int) -> bool:
    """Starts the second replica while jobs are waiting for the first."""
    done = threading.Event()

    def keep_asking() -> None:
        while not done.is_set():
            question = chain_job(CHAIN, samples)
            question.check(door.ask(question))

    with ThreadPoolExecutor(JOBS_PER_REPLICA) as threads:
        askers = [threads.submit(keep_asking) for _ in range(JOBS_PER_REPLICA)]
        try:
            launched = time.monotonic()
            with pinned(CORES[1]):
                newcomer = lab.replica("trainability", warm_up="full")
            listed, port = time.monotonic(), newcomer.grpc_address.removeprefix("localhost")
            wait_until(
                lambda: any(r["replica"].endswith(port) for r in gateway.logged("call sent"))
            )
            busy = time.monotonic()
        finally:
            done.set()
    for asker in askers:
        asker.result()
    case = f"A new replica got work {busy - launched:.1f} s after its launch"
    return verdict(
        f"{case}, {busy - listed:.1f} s after it was listed", "30 s", busy - launched < 30
    )


def throughput(door: GrpcDoor, replicas: int, samples: int) -> float:
    questions = [chain_job(CHAIN, samples) for _ in range(replicas * JOBS_PER_REPLICA)]
    with ThreadPoolExecutor(len(questions)) as threads:
        began = time.perf_counter()
        answers = list(threads.map(door.ask, questions))
        seconds = time.perf_counter() - began
    for question, answer in zip(questions, answers, strict=True):
        question.check(answer)
    return len(questions) / seconds


def main() -> bool:
    if len(CORES) < 2:
        sys.exit("This benchmark needs two cores.")
    with new_lab() as lab, contextlib.ExitStack() as stack:
        with pinned(CORES[0]):
            first = lab.replica("trainability", warm_up="full")
        # One gateway knows only the first replica, and the other finds both.
        gateways = lab.gateway(trainability_address=first.grpc_address), lab.gateway("trainability")
        one, two = (GrpcDoor(gateway.grpc_address, gateway.token) for gateway in gateways)
        stack.callback(one.close)
        stack.callback(two.close)
        samples = samples_for(1, CHAIN, one, first)
        alone = timed(lambda: one.ask(chain_job(CHAIN, samples)), time.perf_counter)
        print(f"A job of {samples} samples takes {alone:.2f} s alone.", flush=True)
        added = add_under_load(lab, gateways[1], two, samples)
        wait_for_replicas(gateways[1], "trainability-cpu", 2)
        runs = [(throughput(one, 1, samples), throughput(two, 2, samples)) for _ in range(ROUNDS)]
    single, double = map(statistics.median, zip(*runs, strict=True))
    print("Ratio in each round:", " ".join(f"{b / a:.2f}" for a, b in runs))
    case = f"Two replicas {double:.2f} jobs/s, one {single:.2f}: {double / single:.2f}x"
    return verdict(case, "1.8x", double >= 1.8 * single) and added


if __name__ == "__main__":
    sys.exit(not main())
