"""Keep finished trials small, whole and fit to share."""
