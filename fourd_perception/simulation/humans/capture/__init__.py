"""Recorded motion: readers for the publishers' files, retargeting to the canonical skeleton, and labelling."""
