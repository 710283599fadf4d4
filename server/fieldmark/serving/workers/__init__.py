"""Child processes, their watchdog, and calls to them. They know nothing of accounts."""
