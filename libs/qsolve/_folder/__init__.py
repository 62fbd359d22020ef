"""Reads and checks the files in an untrusted workflow's folder."""
