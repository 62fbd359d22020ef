"""`qassay serve`: its options, its server, and the desktop app's launcher."""
