"""The `report` and `init` commands."""
