"""A WebSocket client for tests of the gateway."""

import contextlib
import json

from websockets.sync.client import connect

PATIENCE_SECONDS = 120


class Client:
    def __init__(self, socket):
        self.socket = socket

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def receive(self):
        return json.loads(self.socket.recv(PATIENCE_SECONDS), parse_constant=_refuse_constant)

    def ask(self, kind, **fields):
        self.send(kind, **fields)
        return self.receive()

    def until(self, kind):
        """Returns the messages up to and including the first of this type."""
        messages = [self.receive()]
        while messages[-1]["type"] != kind:
            messages.append(self.receive())
        return messages


@contextlib.contextmanager
def open_client(url, token=None, **options):
    """Yields a client, which has authenticated if a token is given."""
    with connect(url, proxy=None, max_size=None, close_timeout=1, **options) as socket:
        client = Client(socket)
        if token:
            assert client.ask("authenticate", token=token) == {"type": "authenticated"}
        yield client


def _refuse_constant(name):
    raise AssertionError(f"The gateway sent {name}, which is not JSON.")
