"""Turns a request's script or circuit into a problem, for the services that take either."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import grpc
from google.protobuf.message import Message

from qassay.v1 import problem_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import BuildCircuitRequest, BuildCircuitResponse, Source
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_engine.errors import QassayError
from qassay_engine.observable import DEFAULT_OBSERVABLE
from qassay_frontends import FRONT_ENDS
from qassay_server.problems.problem import Problem, pose_problem
from qassay_server.runner_calls import call_runner
from qassay_wire.layouts import MOVED_THROUGH_LAYOUT, through_layout
from qassay_wire.limits import MAX_QUBITS
from qassay_wire.noise_settings import unreadable_noise
from qassay_wire.observables import is_abbreviated

if TYPE_CHECKING:
    from qassay.v1.runner_pb2_grpc import RunnerServiceAsyncStub


class RunnerClient:
    """A client of the runner service's `BuildCircuit`."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub: RunnerServiceAsyncStub = RunnerServiceStub(channel)

    async def read(self, ansatz: Source | Circuit, observable: str = "") -> Problem:
        """Returns the problem for an inspect or a lint. It raises as `pose_problem` does."""
        return await pose_problem(ansatz, await self.build(ansatz, observable), observable)

    async def build(
        self,
        ansatz: Source | Circuit,
        observable: str = "",
        job_seed: int | None = None,
        inputs: Sequence[str] = (),
    ) -> BuildCircuitResponse:
        """Runs a script, or passes a circuit through.

        With a job's seed it takes a job's slot, and waits for one for as long as the job lasts.
        If the script has files, those that it opened are listed, and it may have a `failure`.
        """
        if isinstance(ansatz, Circuit):
            built = _as_built(ansatz)
            if ansatz.reading.layout and ansatz.qubit_count <= MAX_QUBITS:
                await asyncio.to_thread(_place_observable, built, ansatz.reading.layout, observable)
            return built
        request = BuildCircuitRequest(
            source=ansatz,
            seed=job_seed or 0,
            inputs=inputs,
            for_job=job_seed is not None,
            list_opened_files=job_seed is not None and bool(ansatz.files),
            observable="" if is_abbreviated(observable) else observable.strip(),
        )
        return await call_runner(lambda: self._stub.BuildCircuit(request), retry=request.for_job)


def _as_built(circuit: Circuit) -> BuildCircuitResponse:
    """Describes a circuit that came as data in the way that the runner describes a script's."""
    built, reading = BuildCircuitResponse(circuit=circuit), circuit.reading
    for field in ("framework", "framework_version", "reading"):
        built.circuit.ClearField(field)
    if circuit.framework in FRONT_ENDS:
        built.framework = circuit.framework
        built.versions[circuit.framework] = circuit.framework_version[:40]
    detail = f"built by {reading.call}" if reading.call else "sent as an object"
    built.evidence.add(part=pb.PROBLEM_PART_CIRCUIT, origin=pb.ORIGIN_GIVEN, detail=detail)
    built.evidence.add(
        part=pb.PROBLEM_PART_WEIGHTS, origin=pb.ORIGIN_READ, detail="the free parameters"
    )
    if reading.noise:
        built.noise_refusal = unreadable_noise("The circuit runs", reading.noise)
    if reading.observable.strip():
        built.observable = reading.observable.strip()
        built.observable_qubit_count = reading.observable_qubit_count
        cost = built.evidence.add(
            part=pb.PROBLEM_PART_COST, origin=pb.ORIGIN_READ, detail="the circuit's own observable"
        )
        if reading.observable_assumed:
            cost.origin, cost.detail = pb.ORIGIN_ASSUMED, "the mean of its readouts"
            built.premises.append("assuming that the cost is the mean of the circuit's readouts")
    return built


def _place_observable(built: BuildCircuitResponse, layout: Sequence[int], requested: str) -> None:
    width = built.circuit.qubit_count
    if len(set(layout)) < len(layout) or not 0 <= min(layout) <= max(layout) < width:
        raise QassayError("invalid_request", "`layout` must list distinct qubits of the circuit.")
    text = requested.strip() or built.observable or DEFAULT_OBSERVABLE
    if placed := through_layout(text, layout, width):
        built.placed_observable = placed
        built.assumptions.append(MOVED_THROUGH_LAYOUT)


def ansatz_of(request: Message) -> Source | Circuit:
    """Returns the member of a request's oneof `ansatz`."""
    member = request.WhichOneof("ansatz")
    if member is None:
        raise QassayError("invalid_request", "The request needs a `source` or a `circuit`.")
    return cast(Source | Circuit, getattr(request, member))
