"""The `bot` model: bot or human."""
