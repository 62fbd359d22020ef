"""What the evaluators that simulate a statevector share: both syntheses, and `vqe_ground_state`."""
