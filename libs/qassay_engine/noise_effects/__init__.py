"""What noise does to training: layer by layer, as a circuit deepens, and gate by gate."""
