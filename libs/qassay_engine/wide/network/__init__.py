"""Exact costs and gradients, by contracting the tensor network of each term's light cone.

`forms` traces the cones, `networks` turns each into tensors, and `trees` finds an order for them.
`planning` puts all the contractions into one `graph`, which `program` runs.
"""
