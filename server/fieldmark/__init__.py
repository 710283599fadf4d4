"""Fieldmark tells who is behind a social-media account."""
