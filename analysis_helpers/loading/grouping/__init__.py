"""Which files belong to which model and job."""
