"""Analyses of the states that a circuit makes, against Haar-random ones."""
