"""Charts and replays of laps."""
