"""Makes small random edits to a program's text. Nothing is executed."""
