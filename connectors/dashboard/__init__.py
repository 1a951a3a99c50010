"""The control room's page, and the API behind it."""
