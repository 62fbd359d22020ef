"""A socket's jobs, each of which turns an RPC's stream into WebSocket messages."""
