"""What tests and benchmarks share: inputs, oracles, stand-ins and ways to start servers."""
