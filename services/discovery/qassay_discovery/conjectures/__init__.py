"""The Conjecture Engine: tests claims about trainability on circuits drawn from a family."""
