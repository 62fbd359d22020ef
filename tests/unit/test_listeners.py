import socket

from qassay_gateway.listeners import bind_port


def test_connections_send_small_messages_at_once():
    for listener in bind_port("localhost", 0):
        with listener, socket.create_connection(listener.getsockname()[:2]):
            accepted, _ = listener.accept()
            with accepted:
                assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
