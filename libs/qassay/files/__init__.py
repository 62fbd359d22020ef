"""Reads users' files and writes saved results, for the client and the command alike."""
