"""A specification bound to its rows: its sample, variables and columns, and what the data show."""
