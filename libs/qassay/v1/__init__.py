"""Messages and stubs of the gRPC API, generated from protos/qassay/v1."""
