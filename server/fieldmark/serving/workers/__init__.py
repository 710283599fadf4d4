"""Processes that run a function, and their watchdog. They know nothing of accounts."""
