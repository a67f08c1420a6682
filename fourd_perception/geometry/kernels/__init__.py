"""Farthest point sampling and neighbour search, once for each kind of device.

All rank by one 32-bit key: the bits of a squared distance, whose lowest twelve are replaced by the point's
index. One integer minimum then finds both, and vectorises. Distances within 0.05 % count as equal.
"""

MAX_POINTS = 4096
INDEX_BITS = MAX_POINTS - 1
# How much more a step off a point's tangent plane costs than a step along it, in squared distance.
OFF_PLANE_COST = 8.0
