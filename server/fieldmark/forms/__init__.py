"""Accounts read from, and results written in, the forms that the server takes."""
