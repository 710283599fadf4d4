"""`fieldmark train`: a model from a user's own labels."""
