"""What the benchmarks of separate server processes share. Import it before anything in tests/."""

import contextlib
import os
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from load.ansatz_questions import sampling
from load.chains import Chain
from load.doors import GrpcDoor
from load.questions import Question
from load.usage import cpu_seconds
from support.process_clusters import Lab, open_lab
from support.servers import Server

CORES = sorted(os.sched_getaffinity(0))


@contextlib.contextmanager
def new_lab() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as folder, open_lab(Path(folder)) as lab:
        yield lab


@contextlib.contextmanager
def pinned(core: int) -> Iterator[None]:
    """Holds to one core the servers that this thread starts meanwhile, with all their workers."""
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def chain_job(chain: Chain, samples: int) -> Question:
    return sampling(chain, samples, random.getrandbits(32))


def samples_for(seconds: float, chain: Chain, door: GrpcDoor, replica: Server) -> int:
    """Returns how many samples make a job of so much CPU time."""
    samples = 256
    door.ask(chain_job(chain, samples))
    for _ in range(3):
        before = cpu_seconds(replica.pid)
        door.ask(chain_job(chain, samples))
        samples = round(samples * seconds / (cpu_seconds(replica.pid) - before))
    return samples


def verdict(finding: str, target: str, met: bool) -> bool:
    print(f"{finding:88} target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met
