"""The audit of a memory experiment. It shares only the config, Stim and PyMatching with the scorer."""
