"""The audit. It shares only the config, Stim and PyMatching with the scorer."""
