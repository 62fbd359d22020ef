"""The shared server base, hosting a service that does whatever a test asks."""

import asyncio
import gc
import weakref
from contextlib import asynccontextmanager

import grpc
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_status import rpc_status

from qassay.v1 import trainability_pb2 as pb
from qassay.v1 import trainability_pb2_grpc
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_engine.errors import QassayError
from qassay_server.grpc.server import GrpcServer
from qassay_server.grpc.tokens import Tokens
from qassay_wire.channels import open_aio_channel
from qassay_wire.limits import MAX_MESSAGE_BYTES
from qassay_wire.status import error_from_rpc
from support.servers import PATIENCE_SECONDS

TOKEN = "a token with spaces, 100% and é in it"


class Puppet(trainability_pb2_grpc.TrainabilityServiceServicer):
    name = "qassay.v1.TrainabilityService"

    def __init__(self, error=None):
        self.error = error
        self.calls = 0
        self.warm, self.release, self.stream_closed, self.stopped = (
            asyncio.Event() for _ in range(4)
        )

    def register(self, server):
        trainability_pb2_grpc.add_TrainabilityServiceServicer_to_server(self, server)

    async def start(self):
        await self.warm.wait()

    async def stop(self):
        self.stopped.set()

    async def Inspect(self, request, context):
        self.calls += 1
        if self.error:
            raise self.error
        return pb.InspectResponse(notes=[request.source.code])

    async def Analyze(self, request, context):
        self.calls += 1
        try:
            yield pb.AnalyzeResponse(started={})
            if self.error:
                raise self.error
            while request.observable == "flood":
                yield pb.AnalyzeResponse(progress={"message": "x" * 100_000})
            await self.release.wait()
            yield pb.AnalyzeResponse(result={})
        finally:
            self.stream_closed.set()


@asynccontextmanager
async def hosting(puppet, token=TOKEN):
    server = GrpcServer("127.0.0.1:0", Tokens({"owner": TOKEN}))
    await server.start([puppet])
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), open_aio_channel(server.address, token) as to:
            yield server, to
    finally:
        await server.stop()


async def failure(channel, method):
    stub = TrainabilityServiceStub(channel)
    with pytest.raises(grpc.RpcError) as caught:
        if method == "Inspect":
            await stub.Inspect(pb.InspectRequest())
        else:
            _ = [event async for event in stub.Analyze(pb.AnalyzeRequest())]
    return caught.value


def failure_with(puppet, method, token=TOKEN):
    async def scenario():
        async with hosting(puppet, token) as (_, channel):
            return await failure(channel, method)

    return asyncio.run(scenario())


both_kinds = pytest.mark.parametrize("method", ["Inspect", "Analyze"])


@both_kinds
@pytest.mark.parametrize("token", ["x", TOKEN[:-1], TOKEN + "x"])
def test_a_wrong_token_never_reaches_the_servicer(method, token):
    puppet = Puppet()
    refusal = failure_with(puppet, method, token)
    assert refusal.code() == grpc.StatusCode.UNAUTHENTICATED
    assert (error_from_rpc(refusal).code, puppet.calls) == ("unauthenticated", 0)


@pytest.mark.parametrize(
    ("header", "fault"),
    [("Bearer", "has no token"), ("x", "lacks the word `Bearer`"), ("Bearer x", "is wrong")],
)
def test_a_refusal_says_what_the_header_lacks(header, fault):
    async def scenario():
        async with (
            hosting(Puppet()) as (server, _),
            grpc.aio.insecure_channel(server.address) as to,
        ):
            inspect = TrainabilityServiceStub(to).Inspect
            return await inspect(
                pb.InspectRequest(), metadata=[("authorization", header)]
            ).details()

    assert fault in asyncio.run(scenario())


@pytest.mark.parametrize("scheme", ["Bearer", "bearer", "BEARER"])
def test_the_scheme_may_be_in_any_case_but_the_token_may_not(scheme):
    tokens = Tokens({"owner": "Secret"})
    assert tokens.name_of_bearer(f"{scheme} Secret") == "owner"
    assert {tokens.name_of_bearer(value) for value in (f"{scheme} secret", "Secret", "")} == {None}


@both_kinds
def test_a_refusal_lets_go_of_its_request_without_the_garbage_collector(method):
    class Refuser(Puppet):
        async def Inspect(self, request, context):
            held = asyncio.Event()  # A message cannot be referred to weakly.
            self.held = weakref.ref(held)
            error = QassayError("trainability_busy", "Full.")
            raise error

        Analyze = Inspect

    async def scenario(refuser):
        async with hosting(refuser) as (_, channel):
            assert error_from_rpc(await failure(channel, method)).code == "trainability_busy"
        assert refuser.held() is None

    gc.disable()
    try:
        asyncio.run(scenario(Refuser()))
    finally:
        gc.enable()


@both_kinds
def test_an_error_crosses_as_a_standard_rich_status(method):
    error = QassayError("invalid_observable", "No such qubit.", line=2, column=0)
    refusal = failure_with(Puppet(error), method)
    assert error_from_rpc(refusal).args == error.args
    info = ErrorInfo()
    rpc_status.from_call(refusal).details[0].Unpack(info)
    assert info == ErrorInfo(
        domain="qassay", reason="INVALID_OBSERVABLE", metadata={"line": "2", "column": "0"}
    )


def test_a_huge_message_keeps_its_code_and_both_ends():
    error = QassayError("execution_error", "Start \ud800" + "𝜃" * 50_000 + " Do this.")
    received = error_from_rpc(failure_with(Puppet(error), "Inspect"))
    assert received.code == "execution_error"
    assert received.message.startswith("Start")
    assert received.message.endswith("𝜃 Do this.")


@both_kinds
def test_a_bug_is_logged_and_shows_the_caller_nothing(method, caplog):
    refusal = failure_with(Puppet(KeyError("a private detail")), method)
    assert refusal.code() == grpc.StatusCode.INTERNAL
    assert error_from_rpc(refusal).code == "trainability_internal"
    assert "private detail" not in f"{refusal} {refusal.trailing_metadata()}"
    assert "private detail" in caplog.text


def test_bytes_that_are_no_request_are_invalid():
    async def scenario():
        async with hosting(Puppet()) as (_, channel):
            await channel.unary_unary(f"/{Puppet.name}/Inspect")(b"\xff\xff")

    with pytest.raises(grpc.RpcError) as caught:
        asyncio.run(scenario())
    assert error_from_rpc(caught.value).code == "invalid_request"


def test_health_needs_no_token_and_follows_the_warm_up():
    async def scenario():
        puppet = Puppet()
        async with hosting(puppet, token="wrong") as (server, channel):

            async def statuses():
                check = HealthStub(channel).Check
                names = ("", Puppet.name)
                return {(await check(HealthCheckRequest(service=n))).status for n in names}

            warming = asyncio.create_task(server.warm_up())
            assert await statuses() == {HealthCheckResponse.NOT_SERVING}
            puppet.warm.set()
            await warming
            assert await statuses() == {HealthCheckResponse.SERVING}

    asyncio.run(scenario())


def test_a_graceful_stop_turns_unhealthy_and_lets_a_running_call_finish():
    async def scenario():
        puppet = Puppet()
        puppet.warm.set()
        async with hosting(puppet) as (server, channel):
            await server.warm_up()
            health = HealthStub(channel).Watch(HealthCheckRequest())
            call = TrainabilityServiceStub(channel).Analyze(pb.AnalyzeRequest())
            assert (await health.read()).status == HealthCheckResponse.SERVING
            await call.read()
            stopping = asyncio.create_task(server.drain(PATIENCE_SECONDS))
            assert (await health.read()).status == HealthCheckResponse.NOT_SERVING
            health.cancel()
            assert not puppet.stopped.is_set()
            puppet.release.set()
            assert (await call.read()).HasField("result")
            await stopping
            await server.stop()
            assert puppet.stopped.is_set()
            assert error_from_rpc(await failure(channel, "Inspect")).code == "server_unavailable"

    asyncio.run(scenario())


@pytest.mark.parametrize("observable", ["wait", "flood"])
def test_cancelling_a_stream_closes_its_generator(observable, caplog):
    async def scenario():
        puppet = Puppet()
        async with hosting(puppet) as (_, channel):
            call = TrainabilityServiceStub(channel).Analyze(
                pb.AnalyzeRequest(observable=observable)
            )
            await call.read()
            call.cancel()
            await puppet.stream_closed.wait()

    asyncio.run(scenario())
    assert "call failed" not in caplog.messages


def test_size_limit_deadline_and_proxy_variables(monkeypatch):
    async def scenario():
        # A listener of our own stands in for the proxy, and hangs up on any caller.
        proxy = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        async with proxy, hosting(Puppet()) as (_, channel):
            stub = TrainabilityServiceStub(channel)
            code = "x" * (MAX_MESSAGE_BYTES - 100)
            assert (await stub.Inspect(pb.InspectRequest(source={"code": code}))).notes == [code]
            with pytest.raises(grpc.RpcError) as too_large:
                await stub.Inspect(pb.InspectRequest(source={"code": code + "x" * 200}))
            with pytest.raises(grpc.RpcError) as too_slow:
                _ = [event async for event in stub.Analyze(pb.AnalyzeRequest(), timeout=0.1)]
        return [error_from_rpc(caught.value).code for caught in (too_large, too_slow)]

    assert asyncio.run(scenario()) == ["message_too_large", "deadline_exceeded"]
