"""Counts what a workflow sends, holds it to its limits, and scores what comes back."""
