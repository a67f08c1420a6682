"""The parameters of a depth camera's faults, drawn at random within each family of cameras."""

from dataclasses import dataclass, fields
from typing import Literal, get_args

import numpy as np

SensorKind = Literal["structured_light", "stereo", "time_of_flight", "ideal"]
REAL_SENSORS: tuple[SensorKind, ...] = get_args(SensorKind)[:3]


@dataclass(frozen=True)
class SensorModel:
    """Angles are in radians, so that a fault has the same size in the room at every resolution."""

    nearest: float  # metres
    farthest: float
    reach: float  # metres at which a matte surface that faces the camera loses half of its pixels
    grazing: float  # the signal falls with this power of the cosine of incidence
    baseline: float  # metres to the projector or second camera, which sets the width of shadows
    raggedness: float  # angle by which outlines wander
    fattening: float  # angle by which near things grow over far ones
    edge_loss: float  # the share of pixels lost along steps in depth
    flying: float  # the share of pixels along steps in depth that land between the two surfaces
    hole_grain: float  # angle across the patches of holes
    disparity_noise: float  # 1/m, fine grained
    disparity_step: float  # 1/m
    waviness: float  # 1/m, coarse grained
    wave_grain: float  # angle
    distortion: float  # 1/m, fixed, across the whole image
    range_noise: float  # metres for each metre of range, at a good signal
    multipath: float  # metres by which light that bounces lengthens ranges
    speckle: float  # patches of false matches appear above this many standard deviations
    border: float  # the share of the image's width that is blank at each side
    corners: float  # the share of the half diagonal that the light does not reach


# The least and the most of each, for structured light, active stereo and time of flight. The first spans a Kinect's
# disparity step of 0.0029/m, as measured in 7-Scenes. The rest are wide guesses around what such cameras show.
_RANGES = {
    "nearest": ((0.3, 0.55), (0.15, 0.45), (0.2, 0.5)),
    "farthest": ((7.0, 13.0), (8.0, 20.0), (7.0, 15.0)),
    "reach": ((8.0, 20.0), (12.0, 35.0), (8.0, 22.0)),
    "grazing": ((0.6, 1.3), (0.3, 1.0), (0.8, 1.3)),
    "baseline": ((0.04, 0.09), (0.04, 0.11), (0.0, 0.035)),
    "raggedness": ((0.001, 0.0035), (0.002, 0.006), (0.0, 0.0008)),
    "fattening": ((0.0, 0.005), (0.002, 0.012), (0.0, 0.0)),
    "edge_loss": ((0.05, 0.6), (0.0, 0.6), (0.0, 0.9)),
    "flying": ((0.0, 0.03), (0.0, 0.6), (0.2, 0.9)),
    "hole_grain": ((0.008, 0.02), (0.008, 0.03), (0.002, 0.007)),
    "disparity_noise": ((0.0006, 0.0018), (0.0003, 0.0015), (0.0, 0.0)),
    "disparity_step": ((0.0015, 0.004), (0.0003, 0.002), (0.0, 0.0)),
    "waviness": ((0.0002, 0.0008), (0.001, 0.0055), (0.0, 0.0)),
    "wave_grain": ((0.02, 0.08), (0.015, 0.06), (0.05, 0.2)),
    "distortion": ((0.0003, 0.0025), (0.0003, 0.003), (0.0, 0.0003)),
    "range_noise": ((0.0, 0.0), (0.0, 0.0), (0.0007, 0.004)),
    "multipath": ((0.0, 0.0), (0.0, 0.0), (0.005, 0.05)),
    "speckle": ((3.8, 6.0), (2.7, 4.2), (2.8, 4.5)),
    "border": ((-0.04, 0.07), (-0.06, 0.03), (-0.1, 0.01)),
    "corners": ((-0.5, 0.05), (0.0, 0.0), (-0.25, 0.25)),
}


def random_sensor_model(kind: SensorKind, rng: np.random.Generator) -> SensorModel:
    """A camera of one of the three real families. Ranges that begin below zero leave some cameras without the fault."""
    family = REAL_SENSORS.index(kind)
    return SensorModel(*(max(0.0, float(rng.uniform(*_RANGES[field.name][family]))) for field in fields(SensorModel)))
