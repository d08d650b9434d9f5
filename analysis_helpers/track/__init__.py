"""Track geometry, corners, and the two ways to get a track: look it up, or rebuild it."""
