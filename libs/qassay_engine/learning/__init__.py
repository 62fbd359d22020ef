"""Learning from data: losses over rows, held-out scores and classical baselines."""
