"""Bytes to typed records: traces, logs, metrics and settings."""
