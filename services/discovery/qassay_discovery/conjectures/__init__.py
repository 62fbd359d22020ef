"""Tests conjectures: claims about the trainability of circuits drawn from a family."""
