"""The quantum Fisher matrix: how far each direction in the weights moves the state."""
