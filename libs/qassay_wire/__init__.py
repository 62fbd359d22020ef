"""What clients and servers agree on: messages as JSON and as the engine's types, and limits."""
