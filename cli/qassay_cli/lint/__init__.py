"""`qassay lint`."""
