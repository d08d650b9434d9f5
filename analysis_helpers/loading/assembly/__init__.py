"""From a job's records to the tables of a Run."""
