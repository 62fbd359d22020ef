"""Times BQSKit's QSearch on one unitary, in this process. It imports nothing of qassay's.

    python bqskit_peer.py MATRIX.npy EDGES SEED SECONDS

Qubit q is bit q of the matrix's index, and EDGES is JSON. It prints the CX count and the CPU
seconds of the pass alone, as JSON. The count is null if the pass takes longer than SECONDS.
"""

import asyncio
import contextlib
import json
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

    def __init__(self, deadline):
        self.deadline = deadline

    async def map(self, work, *columns, **options):
        if time.process_time() > self.deadline:
            raise TimeoutError
        return [work(*row, **options) for row in zip(*columns, strict=True)]


def main(path, edges, seed, seconds):
    target = UnitaryMatrix(np.load(path))
    last = target.num_qudits - 1  # BQSKit's qubit 0 is the highest bit.
    circuit = Circuit(target.num_qudits)
    data = PassData(circuit)
    data.seed, data.target = int(seed), target
    data.model = MachineModel(last + 1, [(last - b, last - a) for a, b in json.loads(edges)])
    began, count = time.process_time(), None
    qsearch.get_runtime = lambda: InProcess(began + float(seconds))
    with contextlib.suppress(TimeoutError):
        asyncio.run(qsearch.QSearchSynthesisPass().run(circuit, data))
        count = circuit.count(CNOTGate())
    print(json.dumps({"count": count, "seconds": time.process_time() - began}))


if __name__ == "__main__":
    main(*sys.argv[1:])
