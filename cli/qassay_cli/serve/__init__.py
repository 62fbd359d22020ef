"""`qassay serve`: its options, the life of its server, and the desktop app's launcher."""
