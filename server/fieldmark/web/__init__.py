"""The web app and its GraphQL API."""
