"""The gRPC services, their queues, worker processes and metrics.

The process that holds the connections loads no model, so gRPC never waits for the GIL, and an
input that crashes a decoder takes no connection with it.
"""
