"""Reruns a saved result, and says whether it holds."""
