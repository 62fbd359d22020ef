"""One run of a workflow, from the request to the rechecked result."""
