"""The gRPC services. Each parses, submits to a scheduler and answers."""
