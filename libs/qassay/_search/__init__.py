"""The evolutionary search behind `DiscoveryMethods.search`. Start reading at `steps.py`."""
