"""Rows as a table, JSON Lines, CSV or Parquet."""
