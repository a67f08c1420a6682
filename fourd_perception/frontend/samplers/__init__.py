"""One sampler for each kind of sensor."""

from ...config import NetworkSettings
from .base import Candidates, Sample, Sampler
from .indoor import IndoorSampler
from .room import RoomSampler
from .scan import ScanSampler
from .surface import SurfaceSampler

__all__ = ["SAMPLERS", "Candidates", "Sample", "Sampler", "sampler_for"]
SAMPLERS: dict[str, type[Sampler]] = {
    "shape": SurfaceSampler,
    "change": RoomSampler,
    "voxels": ScanSampler,
    "indoor": IndoorSampler,
}


def sampler_for(settings: NetworkSettings) -> Sampler:
    """A new sampler of the kind that a model was trained with."""
    return SAMPLERS[settings.sampling](settings)
