"""The interface that every evaluator provides, and the code that runs one on a candidate."""
