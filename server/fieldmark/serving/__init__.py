"""The batcher, the gRPC service and its metrics."""
