"""TLS and named tokens at the gateway's two doors."""

import ssl
import subprocess

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from websockets.exceptions import ConnectionClosed, WebSocketException

from qassay.v1.trainability_pb2 import InspectRequest
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_wire.channels import open_channel
from qassay_wire.status import error_from_rpc
from support.controlled_replicas import puppet_replica
from support.gateway_client import open_client
from support.process_clusters import SERVICE_TOKEN, open_lab, wait_for_replicas
from support.servers import wait_until

ADA, BOB = "a" * 32, "b" * 32


def inspect(address, token, **options):
    """Returns the puppet's answer, or the error's code."""
    with open_channel(address, token) as channel:
        try:
            return TrainabilityServiceStub(channel).Inspect(InspectRequest(), **options).qubit_count
        except grpc.RpcError as failure:
            return error_from_rpc(failure).code


@pytest.fixture
def certificate(tmp_path):
    chain, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -addext"
    arguments = ["subjectAltName=DNS:localhost", "-out", chain, "-keyout", key]
    subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
    return chain, key


def test_both_doors_speak_tls_and_know_callers_by_name(tmp_path, certificate, monkeypatch):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"ada={ADA}\nbob={BOB}\n")
    with open_lab(tmp_path) as lab, puppet_replica(lab, "trainability"):
        gateway = lab.gateway(
            "trainability",
            environment={"NUCLEI_KERNEL_TOKEN": None},
            tokens_file=tokens,
            tls_cert_file=certificate[0],
            tls_key_file=certificate[1],
            health_port=0,
        )
        wait_for_replicas(gateway, "trainability-cpu", 1)
        assert gateway.output("stdout").splitlines() == [
            f"Nuclei kernel ready on {gateway.ws_url.replace('ws:', 'wss:')}"
        ]
        secure = f"grpcs://{gateway.grpc_address}"
        assert inspect(gateway.grpc_address, ADA) == "server_unavailable"
        assert inspect(secure, ADA) == "server_unavailable"  # Nobody vouches for the certificate.
        monkeypatch.setenv("QASSAY_CA_FILE", str(certificate[0]))
        assert inspect(secure, ADA, metadata=[("x-request-id", "mine-1")]) == 7
        (sent,) = gateway.logged("call sent")
        assert (sent["caller"], sent["request_id"]) == ("ada", "mine-1")
        assert inspect(secure, SERVICE_TOKEN) == "unauthenticated"
        with open_channel(gateway.logged("listening")[0]["health_address"], "none") as probe:
            assert (
                HealthStub(probe).Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
            )
        assert inspect(gateway.logged("listening")[0]["health_address"], ADA) != 7

        # A gateway on a laptop may stand in front of this one.
        local = lab.gateway(
            trainability_address=secure,
            service_token=ADA,
            environment={"QASSAY_CA_FILE": str(certificate[0])},
        )
        assert inspect(local.grpc_address, local.token) == 7

        with pytest.raises((WebSocketException, OSError, EOFError)), open_client(gateway.ws_url):
            pass
        trust = ssl.create_default_context(cafile=certificate[0])
        with open_client(gateway.ws_url.replace("ws:", "wss:"), BOB, ssl=trust) as client:
            assert client.ask("trainability_inspect", code="x")["n_qubits"] == 7
            assert not client.socket.socket.session.has_ticket
            tokens.write_text(f"ada={ADA}\nnonsense\ncy={'c' * 32}\n")
            wait_until(lambda: inspect(secure, BOB) == "unauthenticated")
            assert inspect(secure, "c" * 32) == inspect(secure, ADA) == 7
            with pytest.raises(ConnectionClosed, match="4401"):
                client.ask("trainability_inspect", code="x")
        assert gateway.logged("tokens file at fault")
        assert not any(token in gateway.output("stderr") for token in (ADA, BOB, SERVICE_TOKEN))
