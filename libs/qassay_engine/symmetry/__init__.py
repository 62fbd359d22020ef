"""What an observable and a circuit conserve, and the lowest energy in a sector."""
