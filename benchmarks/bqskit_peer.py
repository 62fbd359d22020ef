"""Times BQSKit's QSearch on one unitary, in this process. It imports nothing of qassay's.

    python bqskit_peer.py MATRIX.npy EDGES SEED SECONDS

Qubit q is bit q of the matrix's index, and EDGES is JSON. It prints the CX count and the CPU
seconds of the pass alone, as JSON. The count is null if the pass takes longer than SECONDS.
"""

import asyncio
import json
import signal
import sys
import time

import numpy as np
from bqskit import Circuit, MachineModel
from bqskit.compiler.passdata import PassData
from bqskit.ir.gates import CNOTGate
from bqskit.passes.synthesis import qsearch
from bqskit.qis import UnitaryMatrix


class InProcess:
    """Takes the place of BQSKit's pool of workers, so that no server starts."""

    async def map(self, work, *columns, **options):
        return [work(*row, **options) for row in zip(*columns, strict=True)]


def give_up(*_):
    raise TimeoutError


def main(path, edges, seed, seconds):
    target = UnitaryMatrix(np.load(path))
    last = target.num_qudits - 1  # BQSKit's qubit 0 is the highest bit.
    circuit = Circuit(target.num_qudits)
    data = PassData(circuit)
    data.seed, data.target = int(seed), target
    data.model = MachineModel(last + 1, [(last - b, last - a) for a, b in json.loads(edges)])
    qsearch.get_runtime = InProcess
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, float(seconds), 0.1)
    began, count = time.process_time(), None
    try:
        asyncio.run(qsearch.QSearchSynthesisPass().run(circuit, data))
        count = circuit.count(CNOTGate())
    except BaseException:  # Its Rust code turns the timer's exception into a panic.
        if time.process_time() - began < float(seconds) * 0.99:
            raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    print(json.dumps({"count": count, "seconds": time.process_time() - began}))


if __name__ == "__main__":
    main(*sys.argv[1:])
