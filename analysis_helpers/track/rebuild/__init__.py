"""Rebuild a track from logged steps, when no file of it can be had."""
