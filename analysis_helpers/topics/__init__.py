"""A folder for each question that a racer asks. In each: tables, then plots, then widgets."""
