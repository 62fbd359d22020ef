"""The jobs of a socket: streams of responses, turned into the protocol's messages."""
