"""Training by Adam, and the exact ground energy to judge it by."""
