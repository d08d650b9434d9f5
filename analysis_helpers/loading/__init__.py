"""From a source's files to Runs: parse them, group them into jobs, assemble each job."""
