"""Charts of which actions the car takes, when and where."""
