"""Classify a live feed: its sources and sinks, and the memory of its authors."""
