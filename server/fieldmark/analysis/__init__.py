"""What is worked out from many results together."""
