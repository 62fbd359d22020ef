"""A workflow's benchmark cases, and the checks ("gates") that it must pass."""
