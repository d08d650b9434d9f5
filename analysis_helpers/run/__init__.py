"""The data model: a Run, its settings, and the ways to select and measure its steps."""
