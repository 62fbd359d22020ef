"""A wrong setting is named, with its value and its rule."""

import asyncio
import re
import subprocess
from pathlib import Path

import pytest

from qassay import QassayError
from qassay_cli.serve import run
from qassay_cli.serve.run import unknown_variables
from qassay_gateway.settings import GatewaySettings
from qassay_gateway.tls import read_certificate
from qassay_runner.settings import RunnerSettings
from qassay_server.grpc.server import GrpcServer
from qassay_server.grpc.tokens import Tokens
from support.paths import ROOT


@pytest.mark.parametrize(
    ("settings", "name", "value", "advice"),
    [
        (RunnerSettings, "SCRIPT_SECONDS", "20m", "cannot be '20m'. It must be a valid number."),
        (GatewaySettings, "QUEUE_SIZE", "-1", "cannot be '-1'. It must be greater than or equal"),
        (RunnerSettings, "PRELOAD", "quil", "cannot be 'quil'. 'quil' must be one of qiskit"),
        (GatewaySettings, "ALLOWED_HOSTS", "lab.test", "must be a list in JSON"),
    ],
)
def test_a_bad_value_is_explained(monkeypatch, settings, name, value, advice):
    monkeypatch.setenv(f"QASSAY_{name}", value)
    with pytest.raises(QassayError) as caught:
        settings.load()
    assert caught.value.message.startswith(f"QASSAY_{name} {advice}")


def test_only_mistyped_variables_are_unknown():
    deployed = "".join(map(Path.read_text, ROOT.glob("deploy/k8s/**/*.yaml")))
    names = {*re.findall(r"name: (QASSAY_\w+)", deployed), "QASSAY_TOKEN", "QASSAY_CA_FILE", "HOME"}
    assert "QASSAY_JOB_SLOTS" in names
    assert unknown_variables([*names, "QASSAY_JOB_SLOT", "QASSAY_XYZZY"]) == {
        "QASSAY_JOB_SLOT": "QASSAY_JOB_SLOTS",
        "QASSAY_XYZZY": None,
    }


def test_each_mistake_with_a_certificate_is_told_apart(tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a"
    for name in "ab":
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    for chain, key, advice in [
        ("none.pem", "a.key", "Cannot read QASSAY_TLS_CERT_FILE, .*none.pem: No such file"),
        ("a.pem", "none.key", "Cannot read QASSAY_TLS_KEY_FILE"),
        ("a.key", "a.pem", "not swapped"),
        ("a.pem", "b.key", "the key is another certificate's"),
    ]:
        settings = GatewaySettings.load(tls_cert_file=tmp_path / chain, tls_key_file=tmp_path / key)
        with pytest.raises(QassayError, match=advice):
            read_certificate(settings)


def test_a_health_port_in_use_names_its_own_variable():
    async def scenario():
        server = GrpcServer("127.0.0.1:0", Tokens({}))
        await server.start([])
        try:
            with pytest.raises(QassayError, match="QASSAY_HEALTH_PORT"):
                await server.serve_health(server.address)
        finally:
            await server.stop()

    asyncio.run(scenario())


def test_a_long_warm_up_is_explained(monkeypatch, caplog):
    class Slow:
        async def warm_up(self):
            await asyncio.sleep(0.01)

    monkeypatch.setattr(run, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(run.gc, "freeze", lambda: None)
    with caplog.at_level("INFO", "qassay.serve"):
        asyncio.run(run._warm_up(run._ListeningProcess([Slow()], None, "", {}, {}), "ready"))
    assert caplog.messages == ["warming up", "ready"]
