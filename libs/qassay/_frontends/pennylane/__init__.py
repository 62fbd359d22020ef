"""PennyLane's QNodes and tapes, read by calling them with symbols in place of their weights."""
