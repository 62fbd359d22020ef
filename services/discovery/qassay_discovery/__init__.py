"""The discovery service: a referee for the programs of a search over circuits."""
