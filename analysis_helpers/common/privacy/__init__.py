"""Take what is private out of whatever leaves the machine: reports, archives, exported files."""

from analysis_helpers.common.privacy.cleaner import HIDDEN, Cleaner, describe, secrets_in

__all__ = ["HIDDEN", "Cleaner", "describe", "secrets_in"]
