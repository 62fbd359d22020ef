"""`qassay search`: evolves a program against an evaluator."""
