"""The `check` and `archive` commands."""
