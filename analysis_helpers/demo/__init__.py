"""A seeded simulator that writes simulated runs in the real formats."""
