"""The client's side of each call: the way to a server, the request, and reading the replies."""
