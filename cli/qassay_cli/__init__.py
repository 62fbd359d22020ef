"""The `qassay` command."""
