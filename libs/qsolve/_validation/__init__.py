"""A workflow's cases, and the gates that judge them."""
