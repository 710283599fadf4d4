"""Statistics over many results: shares, evaluation, cascades and hashtags."""
