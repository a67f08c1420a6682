"""Made-up frames that take a step down all of its paths, so that nothing compiles or allocates in a real stream."""

from collections.abc import Iterator

import numpy as np

from ..frontend.front_end import FrontEnd
from ..ops.cloud import axes_rotation
from ..types import Frame

STEP_NS = 3 * 10**8


def warm_up_frames(front_end: FrontEnd) -> Iterator[Frame]:
    """A corner of a room, seen from a sensor that drives past a pillar with part of its robot in view."""
    rng, size = np.random.default_rng(0), min(float(np.mean(front_end.sensing.range_m)), 12.0)
    rays = np.column_stack([rng.uniform(-0.6, 0.6, (12288, 2)), np.ones(12288)])
    right, down = np.maximum(rays[:, 0], 1e-6), np.maximum(rays[:, 1], 1e-6)
    own = (np.abs(rays[:, 0] + 0.4) < 0.1) & (np.abs(rays[:, 1]) < 0.1)
    near = max(1.2 * front_end.sensing.range_m[0], 0.8 * front_end.body.reach)
    for index in range(4):
        depth = size * np.minimum(1 - 0.03 * index, np.minimum(0.35 / right, 0.3 / down))
        pillar = np.abs(rays[:, 0] - 0.05 * index) < 0.08
        depth = np.where(own, near, np.where(pillar & (index > 0), np.minimum(depth, 0.6 * size), depth))
        points = rays * depth[:, None] @ axes_rotation("optical", front_end.mount.axes).T
        yield Frame(points.astype(np.float32), index * STEP_NS, times=np.zeros(len(points)))
