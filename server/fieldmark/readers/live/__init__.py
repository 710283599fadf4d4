"""Read a live feed: each event as it comes."""
