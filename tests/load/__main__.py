"""Runs one scenario for a bounded time, and exits 1 on a wrong answer or an error."""

# Locust patches the standard library for gevent, which must come before all else.
import locust  # noqa: F401, isort: skip

import argparse
import contextlib
import os
import random
import signal
import sys
import time

import gevent
from locust.env import Environment

from load.locustfile import Asker
from load.mixes import MIXES
from load.report import print_report
from load.usage import cpu_seconds
from support.servers import start_server

_SCENARIOS = {scenario.scenario: scenario for scenario in Asker.__subclasses__()}
# How long the requests that are in flight at the end may take.
_FINISH_SECONDS = 120


def main() -> bool:
    options = _read_options()
    scenario = _SCENARIOS[options.service]
    scenario.only = options.only
    scenario.wait_time = lambda _: options.pause * random.expovariate(1)
    with contextlib.ExitStack() as stack:
        server, host = None, options.server
        if not host:
            print("Starting a server on loopback.", file=sys.stderr, flush=True)
            server = stack.enter_context(start_server(warm_up="full", host="127.0.0.1"))
            host = server.ws_url if options.service == "websocket" else server.grpc_address
            os.environ["QASSAY_TOKEN"] = server.token
        scenario.host = host
        environment = Environment(user_classes=[scenario], stop_timeout=_FINISH_SECONDS)
        runner = environment.create_local_runner()
        if server:
            _warm_up(scenario(environment))
            if environment.stats.errors:
                return print_report(environment.stats, 0, None)
            environment.stats.clear_all()
        print(f"{options.service}: {options.users} users for {options.seconds:g} s at {host}")
        began, spent = time.monotonic(), server and cpu_seconds(server.pid)
        runner.start(options.users, spawn_rate=options.users)
        gevent.sleep(options.seconds)
        runner.stop()
        seconds, spent = time.monotonic() - began, server and cpu_seconds(server.pid) - spent
        passed = print_report(environment.stats, seconds, spent)
        if seconds >= options.seconds + _FINISH_SECONDS:
            print(f"FAILED: some requests had no answer {_FINISH_SECONDS} s after the end.")
            return False
        return passed and not runner.exceptions


def _warm_up(user: Asker) -> None:
    """Asks one question of each kind, since some workers start with their first."""
    user.on_start()
    for kind in user.mix():
        user.ask(kind)
    user.on_stop()


def _read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m load", description=__doc__)
    parser.add_argument("service", choices=_SCENARIOS)
    parser.add_argument("--users", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--pause", type=float, default=0, help="mean seconds between requests")
    parser.add_argument("--server", help="your own gateway, in place of a new one on loopback")
    parser.add_argument("--only", metavar="KIND", help="one kind of request, in place of the mix")
    options = parser.parse_args()
    kinds = [kind.__name__ for kind in MIXES[options.service]]
    if options.only not in (None, *kinds):
        parser.error(f"The {options.service} scenario's kinds are {', '.join(kinds)}.")
    if not (options.users > 0 and 0 < options.seconds <= 86_400 and 0 <= options.pause <= 3600):
        parser.error("Give 1 user or more, up to 86,400 seconds, and a pause from 0 to 3,600.")
    if options.server and not os.getenv("QASSAY_TOKEN"):
        parser.error("A server needs its token. Set QASSAY_TOKEN to it.")
    needs_url = options.service == "websocket"
    if options.server and options.server.startswith(("ws://", "wss://")) != needs_url:
        forms = "ws://HOST:PORT or wss://" if needs_url else "HOST:PORT or grpcs://"
        parser.error(f"The {options.service} scenario needs a server as {forms}HOST:PORT.")
    return options


if __name__ == "__main__":
    # So that the server is stopped, whichever greenlet is running.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        gevent.signal_handler(number, sys.exit, 128 + number)
    sys.exit(not main())
