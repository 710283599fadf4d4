"""Write results safely, as a table, JSON Lines, CSV or Parquet."""
