"""`role-large`: `role`, joined to two large encoders. `build.py` needs no research data."""
