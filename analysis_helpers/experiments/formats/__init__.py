"""The files that each trainer writes."""
