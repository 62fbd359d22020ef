"""Acts as the desktop app: how it starts a kernel, and what each of its sockets waits for."""

import contextlib
import hashlib
import hmac
import json
import secrets
import select
import subprocess
import sys
import time
from typing import NamedTuple

from support.gateway_client import open_client
from support.servers import PATIENCE_SECONDS, QASSAY, outside_environment

READY_SECONDS = 20
_READY = "Nuclei kernel ready on "
# Each Lab request's answer, how long the app waits for it, and the ids that an error must echo.
_WAITS = {
    "trainability_inspect": ("trainability_inspected", 30, ()),
    "trainability_lint": ("trainability_lint_result", 5, ()),
    "trainability_start": ("trainability_started", 15, ("job_id",)),
    "trainability_cancel": ("trainability_cancelled", 10, None),
    "discovery_evaluators": ("discovery_evaluators_result", 15, ("request_id",)),
    "discovery_conjecture_schema": ("discovery_conjecture_schema_result", 15, ("request_id",)),
    "discovery_mutate": ("discovery_mutations", 60, ("request_id",)),
    "discovery_program_key": ("discovery_program_key_result", 10, ("request_id",)),
    "discovery_evaluate": ("discovery_evaluation", 1200, ("run_id", "candidate_id")),
    "discovery_audit": ("discovery_audit_result", 1800, ("run_id", "candidate_id")),
    "discovery_conjecture_test": ("discovery_conjecture_started", 20, ("job_id",)),
    "discovery_conjecture_cancel": ("discovery_conjecture_cancelled", 10, None),
}


class Kernel(NamedTuple):
    url: str
    token: str
    process: subprocess.Popen


def write_launcher(path, *options, **variables):
    """Runs the command that a user would, for any free port, with `path`'s folder as home."""
    return subprocess.run(
        [*QASSAY, "serve", "--write-launcher", path, "--port", "0", *options],
        env=outside_environment() | {"XDG_CONFIG_HOME": str(path.parent)} | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


@contextlib.contextmanager
def launch(path, **variables):
    """Starts `path` in a Python that has no packages, and yields once it says that it is ready."""
    token = secrets.token_hex(32)
    contract = {"NUCLEI_KERNEL_TOKEN_STDIN": "1", "NUCLEI_KERNEL_STRICT_PORT": "1"}
    places = {"NUCLEI_RUNTIME_DIR": str(path.parent / "runtime")}
    with (
        (path.parent / "stderr").open("w") as log,
        subprocess.Popen(
            [sys.executable, "-S", path],
            env=outside_environment() | contract | places | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            print(token, file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], READY_SECONDS)[0], "No ready line."
            line = process.stdout.readline()
            assert line.startswith(_READY + "ws://localhost:"), (path.parent / "stderr").read_text()
            yield Kernel(line.removeprefix(_READY).strip(), token, process)
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()


@contextlib.contextmanager
def open_socket(url, token):
    """Yields a client once the kernel has proved that it knows the token."""
    with open_client(url, origin="tauri://localhost") as client:
        nonce = secrets.token_hex(32)
        client.send("authenticate", token=token, nonce=nonce)
        proof = hmac.new(token.encode(), nonce.encode(), hashlib.sha256).hexdigest()
        assert json.loads(client.socket.recv(12)) == {"type": "authenticated", "proof": proof}
        yield client


def request(client, kind, **fields):
    """Returns a Lab request's answer, or an error that counts for it, within the app's wait."""
    answer, seconds, keys = _WAITS[kind]
    if "request_id" in (keys or ()):
        fields["request_id"] = secrets.token_hex(4)
    client.send(kind, **fields)
    deadline = time.monotonic() + seconds
    while True:
        reply = json.loads(client.socket.recv(max(0, deadline - time.monotonic())))
        echoes = all(reply.get(key) == fields[key] for key in keys or ())
        if reply["type"] == answer and echoes:
            return reply
        if reply["type"] == "error":
            assert keys is not None and echoes, reply
            assert reply["phase"] == kind.partition("_")[0], reply
            assert not {"job_id", "candidate_id"}.difference(keys) & reply.keys(), reply
            return reply
