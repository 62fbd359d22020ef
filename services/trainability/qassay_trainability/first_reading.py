"""Reads the problem that a job's analyses share, and says how it was got."""

import asyncio
import contextlib
import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay_engine.errors import QassayError
from qassay_engine.formulas import depth_at
from qassay_server.problems.cells import add_cells
from qassay_server.problems.problem import Problem
from qassay_server.problems.script_claims import starting_point_of
from qassay_trainability.departures import Departure, departures_from
from qassay_trainability.job_context import JobContext
from qassay_trainability.resizing import Resizer
from qassay_trainability.size_search import with_params
from qassay_wire.sizes import asks_for_depths, study_sizes

_SIZE_CODES = ("execution_error", "invalid_observable", "no_circuit")


class FirstReading(NamedTuple):
    """A job's problem, the provenance that depends on it, and for a script its resizer."""

    problem: Problem
    provenance: pb.Provenance
    resizer: Resizer | None


class FirstReader:
    """Reads a request's ansatz at the size that it asks for."""

    def __init__(self, context: JobContext) -> None:
        self._context = context

    async def read(self, ansatz: Source | Circuit, any_size_will_do: bool) -> FirstReading:
        """With `any_size_will_do`, a script that fails is tried at the scaling study's sizes."""
        if isinstance(ansatz, Circuit):
            reading = await self._describe(ansatz, await self._context.build(ansatz), None)
            return await self._record(reading, ansatz, {})
        try:
            return await self._read_script(ansatz)
        except QassayError as error:
            if not (any_size_will_do and error.code in _SIZE_CODES):
                raise
            sizes = self._context.settings.scaling
            for size in study_sizes(sizes.qubit_counts, sizes.layer_counts[:1], sizes.depth):
                with contextlib.suppress(QassayError):
                    reading = await self._read_at(ansatz, size)
                    reading.provenance.notes.append("read at one of the scaling study's sizes")
                    return await self._record(reading, ansatz, {})
            raise

    async def _read_script(self, source: Source) -> FirstReading:
        settings = self._context.settings
        try:
            tried, built = source, await self._context.build(source)
        except QassayError as error:
            # A script may have no size of its own, and wait for one in `params`.
            if not (settings.HasField("size") and error.code in _SIZE_CODES):
                raise
            tried = with_params(source, _usual_params(source, settings))
            built = await self._context.build(tried)
        resizer = Resizer(tried, built, self._context)
        values: dict[str, int] = {}
        departures: list[Departure] = []
        if settings.HasField("size"):
            values, departures = await resizer.params_for(settings.size, source.params)
        if (sized := with_params(source, values)) != tried:
            built = await self._context.build(sized)
        reading = await self._describe(sized, built, resizer)
        _add_departures(reading, departures)
        return await self._record(reading, source, values)

    async def _read_at(self, source: Source, size: tuple[int, int]) -> FirstReading:
        """Reads the script at a width, since it fails at its own, and leaves it its own depth."""
        sizes = self._context.settings.scaling
        width_only = with_params(source, {sizes.qubit_param: size[0]})
        sized = with_params(width_only, {sizes.layer_param: size[1]})
        if not asks_for_depths(self._context.request.settings.scaling):
            with contextlib.suppress(QassayError):  # It may have no depth of its own either.
                await self._context.build(width_only)
                sized = width_only
        built = await self._context.build(sized)
        return await self._describe(sized, built, Resizer(sized, built, self._context))

    async def _describe(
        self, ansatz: Source | Circuit, built: BuildCircuitResponse, resizer: Resizer | None
    ) -> FirstReading:
        problem = await self._context.pose(ansatz, built)
        provenance = pb.Provenance(
            notes=problem.choice_notes,
            warnings=built.warnings,
            assumptions=problem.assumptions,
            evidence=problem.listed_evidence,
            premises=problem.premises,
        )
        provenance.MergeFrom(await self._context.describe(problem))
        return FirstReading(problem, provenance, resizer)

    async def _record(
        self, reading: FirstReading, ansatz: Source | Circuit, added: dict[str, int]
    ) -> FirstReading:
        """Adds what identifies the ansatz, and says what of the request was not honoured."""
        provenance, built = reading.provenance, reading.problem.built
        request, observable = self._context.request, self._context.observable
        _add_departures(reading, departures_from(request, ansatz, built, observable))
        provenance.circuit_sha256 = await asyncio.to_thread(_circuit_sha256, built.circuit)
        if isinstance(ansatz, Source):
            provenance.code_sha256 = _sha256(ansatz.code.encode())
            provenance.params.MergeFrom(with_params(ansatz, added).params)
        field = built.framework.rstrip("23")
        if hasattr(provenance.versions, field) and built.versions.get(built.framework):
            setattr(provenance.versions, field, built.versions[built.framework])
        data = {one.name for one in provenance.inputs}
        start = {k: value for k, value in starting_point_of(built).items() if k not in data}
        if len(start) == provenance.costs.weight_count:
            provenance.starting_point.update(start)
            provenance.starting_point_order.extend(start)
        await add_cells(provenance, reading.problem.script)
        return reading


def _add_departures(reading: FirstReading, departures: Iterable[Departure]) -> None:
    for premise, warning in departures:
        reading.provenance.warnings.append(warning)
        if premise not in reading.problem.premises:
            reading.problem.premises.append(premise)
            reading.provenance.premises.append(premise)


def _usual_params(source: Source, settings: pb.Settings) -> dict[str, int]:
    """Returns the settings' size under the usual names, other than those that are set already."""
    size, names = settings.size, settings.scaling
    given = source.params.get(names.qubit_param)
    width, depth = given.integer if given else size.qubit_count, size.layer_count
    if names.depth and width > 0 and not depth:
        depth = depth_at(names.depth, width)
    values = {names.qubit_param: width, names.layer_param: depth}
    return {name: value for name, value in values.items() if value and name not in source.params}


def _circuit_sha256(circuit: Circuit) -> str:
    """Hashes a circuit without the fields that only tell a noise model about its gates."""
    plain = Circuit()
    plain.CopyFrom(circuit)
    for instructions in (plain.instructions, *(one.instructions for one in plain.definitions)):
        for instruction in instructions:
            if instruction.label or instruction.part_of or instruction.HasField("duration"):
                for field in ("label", "part_of", "duration"):
                    instruction.ClearField(field)
    return _sha256(plain.SerializeToString(deterministic=True))


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
