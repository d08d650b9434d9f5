"""The command line. Commands import their work when run, which keeps `--help` quick."""

from analysis_helpers.cli import advise, experiments, reports, sync
from analysis_helpers.cli.app import main

__all__ = ["advise", "experiments", "main", "reports", "sync"]
