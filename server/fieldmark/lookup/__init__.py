"""Fetch an account from its network. Only the command line and the web app do this."""
