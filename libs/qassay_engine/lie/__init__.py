"""Dynamical Lie algebras."""
