"""Statistics that know nothing of runs or experiments."""
