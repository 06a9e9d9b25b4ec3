"""The command line and interaudit.toml."""
