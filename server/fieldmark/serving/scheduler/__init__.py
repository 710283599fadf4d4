"""Bounds, fairness and batches. No transport and no processes."""
