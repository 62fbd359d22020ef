"""The scenarios. Locust's `Type` column is the outcome: right, refused, wrong or error.

The host is the gateway's gRPC address, or its WebSocket URL, and QASSAY_TOKEN is the token.
"""

import functools
import os
import random
import time

from gevent.lock import Semaphore
from grpc.experimental.gevent import init_gevent
from locust import User, task

from load.doors import GrpcDoor, SocketDoor
from load.mixes import MIXES
from load.questions import Json, Kind, Question
from qassay_engine.errors import QassayError

# Without this, one call would block every user.
init_gevent()

_RETRY_SECONDS = 0.5
# A gateway lets only 32 sockets wait to authenticate.
_HANDSHAKES = Semaphore(16)


class Asker(User):
    """Asks questions from its scenario's mix, one after another."""

    abstract = True
    scenario: str
    only: str | None = None
    """The name of the one kind of question to ask, in place of the whole mix."""

    def on_start(self) -> None:
        self._random = random.Random()

    def mix(self) -> dict[Kind, int]:
        return {k: n for k, n in MIXES[self.scenario].items() if self.only in (None, k.__name__)}

    @task
    def ask_any(self) -> None:
        mix = self.mix()
        self.ask(*self._random.choices(list(mix), list(mix.values())))

    def ask(self, kind: Kind) -> None:
        question, outcome, fault = kind(self._random), "right", None
        began = time.perf_counter()
        try:
            answer = self.send(question)
        except Exception as failure:
            busy = isinstance(failure, QassayError) and failure.code.endswith("_busy")
            outcome, fault = ("refused", None) if busy else ("error", failure)
        milliseconds = 1000 * (time.perf_counter() - began)
        if outcome == "right":
            try:
                question.check(answer)
            except Exception as failure:  # An answer of the wrong shape is wrong too.
                outcome, fault = "wrong", failure
        self.environment.events.request.fire(
            request_type=outcome,
            name=kind.__name__,
            response_time=milliseconds,
            response_length=0,
            exception=fault,
        )
        if outcome in ("refused", "error"):
            time.sleep(self._random.uniform(0, 2 * _RETRY_SECONDS))

    def send(self, question: Question) -> Json:
        return _grpc_door(self.host).ask(question)


class LintUser(Asker):
    scenario = "lint"


class RunnerUser(Asker):
    scenario = "runner"


class TrainabilityUser(Asker):
    scenario = "trainability"


class DiscoveryUser(Asker):
    scenario = "discovery"


class WebSocketUser(Asker):
    scenario = "websocket"
    _door: SocketDoor | None = None

    def send(self, question: Question) -> Json:
        if not self._door:
            with _HANDSHAKES:
                self._door = SocketDoor(self.host, os.environ["QASSAY_TOKEN"])
        try:
            return self._door.ask(question)
        except QassayError:
            raise
        except Exception:  # A late reply must not pass for the next question's.
            self.on_stop()
            raise

    def on_stop(self) -> None:
        if self._door:
            self._door.close()
            self._door = None


@functools.cache
def _grpc_door(address: str) -> GrpcDoor:
    return GrpcDoor(address, os.environ["QASSAY_TOKEN"])
