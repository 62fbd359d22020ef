"""When the link between a driver and its sandbox may stay awake."""

import os
import socket
import threading

import pytest

from qassay_runner.workflows import link


@pytest.mark.parametrize(
    ("cores", "within_quota", "free"), [(2, 2, True), (1, 1, False), (8, 2, False), (8, 1, False)]
)
def test_a_watch_needs_a_second_core_and_no_quota(monkeypatch, cores, within_quota, free):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    monkeypatch.setattr(link, "usable_cores", lambda: within_quota)
    assert link.watching_is_free() is free


@pytest.mark.parametrize("watch", [True, False])
def test_only_a_watching_link_spins_and_both_read_alike(monkeypatch, watch):
    turns = []
    monkeypatch.setattr(os, "sched_yield", lambda: turns.append(1))
    near, far = socket.socketpair()
    with near, far:
        late = threading.Timer(0.5, link.Link(far).send, (link.Kind.EVENT, b"{}"))
        reader = link.Link(near, watch=watch)
        late.start()
        assert reader.receive() == (link.Kind.EVENT, b"{}")
        assert bool(turns) is watch
        late.join()
        far.close()
        with pytest.raises(EOFError):
            reader.receive()
