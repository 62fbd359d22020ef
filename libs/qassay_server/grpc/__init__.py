"""A gRPC server with its token check, health, reflection and admission."""
