"""The audit of `qec_memory`. It shares only the config, Stim and PyMatching with the scorer."""
