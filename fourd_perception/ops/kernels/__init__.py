"""Sampling, neighbour search and work on neighbourhoods, once for each kind of device.

Sampling and search rank by one 32-bit key: the bits of a squared distance, whose lowest ones are replaced by the
point's index. One integer minimum then finds both, and vectorises. Distances within 0.05 % count as equal, or 0.4 % in
the largest clouds.
"""

MAX_POINTS = 32768  # in a search
MAX_NEIGHBOURS = 32
SMALL_CLOUD = 4096  # the most that farthest point sampling takes
# How much more a step off a point's tangent plane costs than a step along it, in squared distance.
OFF_PLANE_COST = 8.0
PLANE_THICKNESS = 1e-3  # a share of the variance added every way, so that a line of points has a normal too
PLANE_ROUNDS = 3


def index_bits(size: int) -> int:
    return max(SMALL_CLOUD, 1 << (size - 1).bit_length()) - 1
