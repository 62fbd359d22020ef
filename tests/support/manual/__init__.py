"""Reads the manual's pages and runs their blocks, for the tests in tests/docs."""
