"""What `state_synthesis` and `vqe_ground_state` share."""
