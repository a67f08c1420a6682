"""The part of a step that has no weights: all of its geometry, and every neighbour search."""
