"""The `role` model: brand, female or male."""
