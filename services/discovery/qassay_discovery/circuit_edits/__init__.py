"""Edits circuits as data, for a search that needs no program. Start reading at `rounds.py`."""
