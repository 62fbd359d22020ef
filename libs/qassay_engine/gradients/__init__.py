"""The variance of each cost derivative over random parameters."""
