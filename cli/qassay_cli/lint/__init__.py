"""`qassay lint`: finding the files, silencing findings, and the output formats."""
