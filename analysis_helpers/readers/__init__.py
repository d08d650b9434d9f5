"""Bytes to tables: traces, logs, metrics, settings and trainer lines."""
