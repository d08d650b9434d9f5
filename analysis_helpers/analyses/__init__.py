"""From a Run to tables and findings: numbers before pictures."""
