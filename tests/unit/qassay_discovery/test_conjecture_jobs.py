import asyncio

import pytest

from qassay.v1 import conjecture_pb2 as pb
from qassay_discovery.conjectures.jobs import ConjectureJobs
from qassay_engine.errors import QassayError
from qassay_wire.protocol import to_json
from support.sample_conjectures import claim, frames_of, request_for

FALSE = claim(op="<")


@pytest.fixture(scope="module")
def steps():
    frames = frames_of(FALSE)
    return [f for f in frames if pb.TestConjectureResponse.FromString(f).HasField("step")]


def outcome_after(frames, error):
    async def run(request):
        for frame in frames:
            yield frame
        if error:
            raise QassayError(error, "It ended.")

    async def follow():
        return [event async for event in ConjectureJobs(1, run).events(request_for(FALSE))]

    return to_json(asyncio.run(follow())[-1].outcome)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ("wall_limit", "wall_limit"),
        ("cpu_limit", "cpu_limit"),
        ("out_of_memory", "worker_crashed"),
        ("worker_error", "conjecture_internal"),
        (None, "conjecture_internal"),
    ],
)
def test_a_failed_test_keeps_its_evidence(steps, error, code):
    outcome = outcome_after(steps[:2], error)
    assert (outcome["status"], outcome["error"]["code"]) == ("failed", code)
    result = outcome["result"]
    assert (result["verdict"], result["partial"], result["resampling"]) == ("refuted", True, {})
    assert result["tally"]["violates"] == result["n_circuits_tested"] == 2
    for key in ("evidence", "counterexamples"):
        assert [item["circuit_index"] for item in result[key]] == [0, 1]


def test_without_evidence_there_is_no_result():
    assert outcome_after([], "worker_crashed")["result"] is None


def test_an_ended_test_never_supports():
    result = outcome_after(frames_of(claim())[:-1], "worker_crashed")["result"]
    assert (result["verdict"], result["tally"]["meets"]) == ("inconclusive", 5)


def test_a_slot_is_held_from_the_start_until_the_call_ends():
    async def scenario():
        jobs = ConjectureJobs(1, run=None)
        first = jobs.events(request_for(FALSE))
        assert (await anext(first)).HasField("started")
        with pytest.raises(QassayError) as refusal:
            await anext(jobs.events(request_for(FALSE)))
        assert refusal.value.code == "conjecture_busy"
        checked = [event async for event in jobs.events(request_for(FALSE, validate_only=True))]
        assert [event.WhichOneof("event") for event in checked] == ["started"]
        await first.aclose()
        assert (await anext(jobs.events(request_for(FALSE)))).HasField("started")

    asyncio.run(scenario())
