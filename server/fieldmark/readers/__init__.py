"""Users' files to accounts."""
