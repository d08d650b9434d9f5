"""The findings: each module answers one of a racer's questions, with its table."""
