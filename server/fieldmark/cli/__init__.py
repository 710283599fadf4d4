"""The `fieldmark` command."""
