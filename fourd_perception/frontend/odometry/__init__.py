"""The sensor's own motion, from its clouds."""
