"""CSV files, workbooks and other tables."""
