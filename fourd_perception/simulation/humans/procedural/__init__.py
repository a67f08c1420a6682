"""Motion that is made on the spot from a random generator, and needs no data."""
