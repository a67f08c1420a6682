"""Neighbour search, rigid transforms and other operations on clouds, with their kernels."""
