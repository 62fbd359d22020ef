"""A router in this process, so that its waits can be short, and replicas that misbehave."""

import asyncio
import contextlib
import socket

import pytest

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.runner_pb2 import RunWorkflowRequest, RunWorkflowResponse
from qassay_engine.errors import QassayError
from qassay_gateway.reruns import SentResponses
from qassay_gateway.router import Router
from qassay_gateway.settings import GatewaySettings
from qassay_server.pools import delivery, pool
from qassay_server.pools.fair_queue import Caller
from support.controlled_replicas import puppet_replica
from support.process_clusters import SERVICE_TOKEN, open_lab
from support.servers import PATIENCE_SECONDS, wait_until


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_REFRESH_SECONDS", 0.02)
    monkeypatch.setattr(delivery, "_NOTICE_SECONDS", 0.02)
    monkeypatch.setattr("qassay_gateway.waiting._VALIDATION_SECONDS", 0.5)
    with open_lab(tmp_path) as opened:
        yield opened


@contextlib.asynccontextmanager
async def open_router(folder, name, **settings):
    address = {f"{name}_address": f"file:{folder / name}"}
    router = Router(GatewaySettings.load(**address, **settings), SERVICE_TOKEN)
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield router
    finally:
        await router.close()


async def kinds(router, name, validate_only=False, **settings):
    request = pb.AnalyzeRequest(observable=name, validate_only=validate_only, settings=settings)
    events = router.stream("Analyze", request, Caller("ada", "1"))
    return [event.WhichOneof("event") async for event in events]


def test_a_job_outlives_a_replica_that_was_unlisted_while_it_checked_the_job(lab, tmp_path):
    async def main(stuck):
        async with open_router(tmp_path, "trainability") as router:
            job = asyncio.create_task(kinds(router, "job"))
            assert await asyncio.to_thread(stuck.next_job) == "check job"
            (tmp_path / "trainability").write_text("")
            await asyncio.sleep(0.2)
            with puppet_replica(lab, "trainability") as fresh:
                fresh.finish(await asyncio.to_thread(fresh.next_job))
                assert await job == ["started", "result"]

    with puppet_replica(lab, "trainability", warm=False) as stuck:
        stuck.stalls_checks = True
        asyncio.run(main(stuck))


def test_validations_have_a_bounded_queue_of_their_own(lab, tmp_path):
    async def main(replica):
        async with open_router(tmp_path, "trainability", queue_size=3) as router:
            job = asyncio.create_task(kinds(router, "job"))
            assert await asyncio.to_thread(replica.next_job) == "job"
            replica.stalls_checks, checks = True, []
            slots = router.pools[0].serving[0].slots["validation"]
            for number in range(slots + 1):
                checks.append(asyncio.create_task(kinds(router, str(number), validate_only=True)))
            begun = [await asyncio.to_thread(replica.next_job) for _ in range(slots)]
            with pytest.raises(QassayError, match="no more room"):
                await kinds(router, "late", validate_only=True)
            for name in begun:
                replica.finish(name)
            replica.finish(await asyncio.to_thread(replica.next_job))
            assert await asyncio.gather(*checks) == [["started"]] * (slots + 1)
            replica.finish("job")
            assert (await job)[-1] == "result"

    with puppet_replica(lab, "trainability") as replica:
        asyncio.run(main(replica))


@pytest.mark.parametrize("name", ["trainability", "trainability_gpu"])
def test_a_job_does_not_wait_for_ever_on_a_replica_that_never_gets_warm(
    lab, tmp_path, monkeypatch, name
):
    async def main():
        async with open_router(tmp_path, name, wake_seconds=0.2) as router:
            with pytest.raises(QassayError, match="no replica finished starting") as failure:
                await kinds(router, "job", backend=pb.BACKEND_CUPY)
            assert failure.value.code == "server_unavailable"
            assert router.pools[0].waiting() == 0

    if name == "trainability":
        monkeypatch.setattr(delivery, "_START_SECONDS", 0.2)
    with puppet_replica(lab, name, warm=False):
        asyncio.run(main())


def test_one_gateways_backlog_does_not_shut_out_anothers_job(lab, tmp_path, monkeypatch):
    async def main(replica):
        async with (
            open_router(tmp_path, "trainability") as heavy,
            open_router(tmp_path, "trainability") as light,
        ):
            jobs = [asyncio.create_task(kinds(heavy, f"heavy {n}")) for n in range(3)]
            order = [await asyncio.to_thread(replica.next_job)]
            jobs.append(asyncio.create_task(kinds(light, "light")))
            await asyncio.to_thread(wait_until, lambda: replica.refused >= 3)
            for _ in range(3):
                replica.finish(order[-1])
                order.append(await asyncio.to_thread(replica.next_job))
            replica.finish(order[-1])
            assert order == ["heavy 0", "light", "heavy 1", "heavy 2"]
            assert {(await job)[-1] for job in jobs} == {"result"}

    monkeypatch.setattr(delivery, "_OVERDUE_SECONDS", 0.05)
    monkeypatch.setattr(delivery, "_GIVE_WAY_SECONDS", 1)
    with puppet_replica(lab, "trainability") as replica:
        replica.capacity = 1
        asyncio.run(main(replica))


def test_a_job_is_not_told_to_wait_for_a_peer_that_has_never_answered(lab, tmp_path, monkeypatch):
    async def main(listener):
        async with open_router(tmp_path, "runner") as router:
            events = router.stream("RunWorkflow", RunWorkflowRequest(), Caller("ada", "1"))
            first = asyncio.ensure_future(anext(events))
            await asyncio.sleep(0.2)
            listener.close()
            with pytest.raises(QassayError, match="runner-cpu service is down"):
                await first

    monkeypatch.setattr(delivery, "_NEW_WAIT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        lab.list("runner", f"127.0.0.1:{listener.getsockname()[1]}")
        asyncio.run(main(listener))


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [("waiting a", "a b", "waiting a b"), ("a b", "waiting a b a", "a b waiting a")],
)
def test_a_wait_behind_a_further_gateway_drops_and_repeats_no_event(first, second, told):
    transcript, sent = SentResponses(), []
    for run in (first, second):
        events = (RunWorkflowResponse(event={"type": name}) for name in run.split())
        sent += [event.event.type for event in events if transcript.is_new(event)]
        transcript.rewind()
    assert sent == told.split()
