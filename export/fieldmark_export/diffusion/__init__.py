"""The final-size and next-hour models."""
