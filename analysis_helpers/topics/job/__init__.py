"""How do I carry the decision out? The next job's files, and saving a checkpoint."""
