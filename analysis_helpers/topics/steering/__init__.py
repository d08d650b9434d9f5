"""Whether the car weaves on the straights."""
