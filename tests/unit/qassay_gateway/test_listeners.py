import socket

from qassay_gateway.listeners import bind_port, choose_grpc_port
from qassay_gateway.settings import GatewaySettings


def test_connections_send_small_messages_at_once():
    for listener in bind_port("localhost", 0):
        with listener, socket.create_connection(listener.getsockname()[:2]):
            accepted, _ = listener.accept()
            with accepted:
                assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_only_a_grpc_port_that_nobody_chose_moves(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as first:
        with socket.create_server(("127.0.0.1", 0)) as second:
            ports = {"grpc_port": first.getsockname()[1], "port": second.getsockname()[1]}
            monkeypatch.setattr("qassay_gateway.settings.LAST_FALLBACK_PORT", ports["port"] + 1)

            def choose(*chosen):
                return choose_grpc_port(GatewaySettings.model_construct({*chosen}, **ports))

            assert choose() == 0
            assert choose("grpc_port") == choose("port") == ports["grpc_port"]
        assert choose() == ports["grpc_port"]
