"""The lint service: quick checks of an ansatz."""
