"""The labels and groups of training and test data."""
