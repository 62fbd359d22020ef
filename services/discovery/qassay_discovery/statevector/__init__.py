"""What the two statevector evaluators, `state_synthesis` and `vqe_ground_state`, share."""
