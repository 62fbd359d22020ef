"""Costs and gradients of circuits that are too wide for a statevector, at any one point."""
