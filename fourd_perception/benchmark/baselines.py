"""What the step is compared with: KISS-ICP, which most LiDAR users know the speed of."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..simulation import street
from .inputs import SEED, Input, kitti_input
from .measures import Options, Row, spread, timed

PASSES = 5


def baseline_rows(options: Options) -> Iterator[Row]:
    """KISS-ICP's time for a scan of 64 beams: a real one, if there is data."""
    if not kiss_icp():
        yield {"baseline": "KISS-ICP is not installed: pip install kiss-icp"}
        return
    folder, simulated = options.real("semantickitti"), street.episode(SEED, 1, size=(2048, 64))
    source = kitti_input(folder) if folder else Input("simulated street", simulated.frames, street.RATE_HZ)
    clouds = [points[np.isfinite(points[:, 0])].astype(float) for points in source.clouds()]
    medians = [_one_pass(clouds)["median ms"] for _ in range(1 if options.quick else PASSES)]
    yield {"baseline": f"KISS-ICP on {source.name}", "median ms": spread(medians)["median ms"]}


def _one_pass(clouds: list[np.ndarray]) -> Row:
    """Only forwards: it would take a turn back at full speed for a jump."""
    odometry = kiss_icp()
    return timed(lambda index: odometry.register_frame(clouds[index], np.empty(0)), 60, most=len(clouds))


def kiss_icp() -> Any:
    """With its defaults and all cores; None if it is not installed."""
    try:
        from kiss_icp.config import load_config
        from kiss_icp.kiss_icp import KissICP
    except ImportError:
        return None
    config = load_config(None)
    config.data.deskew = False
    return KissICP(config)
