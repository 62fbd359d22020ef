"""The server's side of an evaluation or an audit, from its request to its last event."""
