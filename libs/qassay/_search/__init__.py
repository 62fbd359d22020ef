"""The evolutionary search behind `Client.search`. Start reading at `steps.py`."""
