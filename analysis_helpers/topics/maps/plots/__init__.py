"""Maps of a run, and the parts that every map is drawn from."""
