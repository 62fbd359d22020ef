"""Each job runs in its own fork of a warm zygote, and can be killed alone."""

import asyncio
import itertools
import os
import signal
import sys
from contextlib import aclosing
from pathlib import Path

import psutil
import pytest
from prometheus_client import REGISTRY

from qassay_engine.errors import QassayError
from qassay_server.workers.pool import WorkerPool
from support import worker_jobs
from support.servers import PATIENCE_SECONDS, is_gone, wait_until


def with_workers(scenario, warm_up="minimal"):
    async def main():
        environment = {**os.environ, "PYTHONPATH": str(Path(worker_jobs.__file__).parent)}
        workers = WorkerPool("worker_jobs", warm_up=warm_up, environment=environment)
        try:
            return await asyncio.wait_for(scenario(workers), PATIENCE_SECONDS)
        finally:
            await workers.stop()

    return asyncio.run(main())


async def collect(workers, request, **options):
    return [frame async for frame in workers.run(request, **options)]


async def ended(process):
    await asyncio.to_thread(wait_until, lambda: is_gone(process), 20)


def test_large_frames_cross_in_both_directions():
    payload = os.urandom(40 << 20)
    assert with_workers(lambda workers: collect(workers, b"echo " + payload)) == [payload, b""]


def test_frames_from_several_threads_stay_whole():
    frames = with_workers(lambda workers: collect(workers, b"chorus"))
    assert sorted(frames) == [bytes([n]) * 3_000_000 for n in range(4)]


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")
def test_jobs_inherit_the_warm_up_but_not_each_other_and_are_first_to_be_killed():
    async def scenario(workers):
        return [await collect(workers, b"describe") for _ in range(2)]

    assert with_workers(scenario) == [[b"['minimal', 'job'] 1000"]] * 2


def test_many_jobs_at_once_get_their_own_answers_and_leak_no_descriptors():
    async def scenario(workers):
        await workers.start()
        before = psutil.Process().num_fds()
        answers = await asyncio.gather(*(collect(workers, b"echo %d" % n) for n in range(60)))
        assert answers == [[b"%d" % n, b""] for n in range(60)]
        await asyncio.to_thread(wait_until, lambda: psutil.Process().num_fds() <= before, 20)

    with_workers(scenario)


def test_a_handlers_error_arrives_whole_after_its_frames():
    async def scenario(workers):
        frames = workers.run(b"refuse")
        assert await anext(frames) == b"first"
        with pytest.raises(QassayError) as caught:
            await anext(frames)
        return caught.value.args

    assert with_workers(scenario) == ("invalid_observable", "No such qubit.", 3, 0, None)


@pytest.mark.parametrize(
    ("job", "timeout", "code"),
    [
        (b"linger", 0.2, "wall_limit"),
        (b"exhaust", None, "out_of_memory"),
        (b"die %d" % signal.SIGKILL, None, "worker_crashed"),
        (b"die %d" % signal.SIGTERM, None, "worker_crashed"),
        (b"stumble", None, "worker_error"),
    ],
)
def test_a_failure_is_named_and_the_next_job_runs(job, timeout, code):
    async def scenario(workers):
        with pytest.raises(QassayError) as caught:
            await collect(workers, job, timeout=timeout)
        assert caught.value.code == code
        assert await collect(workers, b"echo again") == [b"again", b""]

    with_workers(scenario)


def test_a_kill_is_for_memory_if_the_kernel_has_counted_one(monkeypatch):
    monkeypatch.setattr("qassay_server.workers.worker.oom_kill_count", itertools.count().__next__)
    with pytest.raises(QassayError) as caught:
        with_workers(lambda workers: collect(workers, b"die %d" % signal.SIGKILL))
    assert caught.value.code == "out_of_memory"


def test_our_own_traceback_goes_to_the_log_only(caplog):
    with pytest.raises(QassayError) as caught:
        with_workers(lambda workers: collect(workers, b"stumble"))
    assert "private detail" not in caught.value.message
    (record,) = caplog.records
    assert "in stumble" in record.stack
    assert "private detail" in record.exception


@pytest.mark.parametrize("how", ["close", "cancel", "time out unread"])
def test_ending_one_job_kills_its_worker_and_no_other(how):
    async def scenario(workers):
        timeout = 1 if how == "time out unread" else None
        async with (
            aclosing(workers.run(b"linger")) as spared,
            aclosing(workers.run(b"linger", timeout=timeout)) as doomed,
        ):
            other, worker = [psutil.Process(int(await anext(job))) for job in (spared, doomed)]
            if how == "close":
                await doomed.aclose()
            elif how == "cancel":
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(anext(doomed), 0.05)
            await ended(worker)
            assert not is_gone(other)

    with_workers(scenario)


def test_a_process_that_a_worker_started_dies_with_it():
    async def scenario(workers):
        async with aclosing(workers.run(b"abandon_a_process")) as job:
            orphan = psutil.Process(int(await anext(job)))
        await ended(orphan)

    with_workers(scenario)


def test_a_failed_fork_costs_only_that_job():
    async def scenario(workers):
        async with aclosing(workers.run(b"linger")) as job:
            running = psutil.Process(int(await anext(job)))
            with pytest.raises(QassayError, match="no worker started"):
                await collect(workers, b"echo lost")
            assert await collect(workers, b"echo next") == [b"next", b""]
            assert not is_gone(running)

    with_workers(scenario, "fail the second fork")


def test_a_dead_zygote_is_replaced_once_for_all_who_find_it_dead(caplog):
    async def scenario(workers):
        async with aclosing(workers.run(b"linger")) as job:
            zygote = psutil.Process(int(await anext(job))).parent()
        zygote.kill()
        return await asyncio.gather(*(collect(workers, b"echo back") for _ in range(3)))

    before = REGISTRY.get_sample_value("qassay_zygote_losses_total")
    assert with_workers(scenario) == [[b"back", b""]] * 3
    assert caplog.messages == ["zygote died"]
    assert REGISTRY.get_sample_value("qassay_zygote_losses_total") == before + 1


@pytest.mark.parametrize(
    ("warm_up", "complaint"), [("leave a thread", "one thread"), ("load grpc", "import grpc")]
)
def test_a_zygote_that_cannot_be_forked_safely_refuses_to_start(caplog, warm_up, complaint):
    with pytest.raises(QassayError, match="failed to warm up"):
        with_workers(WorkerPool.start, warm_up)
    assert complaint in caplog.records[0].output
