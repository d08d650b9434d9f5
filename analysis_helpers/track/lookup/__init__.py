"""Find the file of the track that was driven."""
