"""Labelled synthetic scenes, for the demo, the tests and training."""
