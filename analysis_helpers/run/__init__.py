"""Group a source's files into jobs and assemble each into a Run."""
