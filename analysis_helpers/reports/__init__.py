"""Run the notebooks headless and write HTML."""
