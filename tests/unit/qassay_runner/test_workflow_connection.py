"""When the connection between a driver and its sandbox may spin."""

import os
import socket
import threading

import pytest

from qassay_runner.workflows import connection


@pytest.mark.parametrize(
    ("cores", "within_quota", "free"), [(2, 2, True), (1, 1, False), (8, 2, False), (8, 1, False)]
)
def test_spinning_needs_a_second_core_and_no_quota(monkeypatch, cores, within_quota, free):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    monkeypatch.setattr(connection, "usable_cores", lambda: within_quota)
    assert connection.spinning_is_free() is free


@pytest.mark.parametrize("spin", [True, False])
def test_only_a_spinning_connection_polls_and_both_read_alike(monkeypatch, spin):
    turns = []
    monkeypatch.setattr(os, "sched_yield", lambda: turns.append(1))
    near, far = socket.socketpair()
    with near, far:
        late = threading.Timer(
            0.5, connection.PeerConnection(far).send, (connection.PeerFrame.EVENT, b"{}")
        )
        reader = connection.PeerConnection(near, spin=spin)
        late.start()
        assert reader.receive() == (connection.PeerFrame.EVENT, b"{}")
        assert bool(turns) is spin
        late.join()
        far.close()
        with pytest.raises(EOFError):
            reader.receive()
