"""Worker processes that are forked from a warm zygote, and can be killed one at a time."""
