"""ipywidgets around the plot functions."""
