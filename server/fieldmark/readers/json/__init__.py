"""JSON files, however their objects are laid out."""
