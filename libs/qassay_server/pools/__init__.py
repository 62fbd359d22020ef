"""Queues calls, and balances them over a service's replicas as those come and go."""
