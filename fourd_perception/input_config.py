"""The numbers that shape a network's input: `network.input` in a recipe and in `model.yaml`.

A stored model holds them all, so changing a default here changes only the models that are trained afterwards.
"""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from .settings import Settings

NeighbourCount = Annotated[int, Field(ge=1, le=32)]


class SurfaceSampling(Settings):
    """For a camera: farthest point sampling, which spends few points on the large planes that RANSAC finds."""

    plane_weight: PositiveFloat = (
        0.02  # of squared distances on a large plane, so points there lie 7 times as far apart
    )
    min_plane_area: NonNegativeFloat = 0.004  # a plane's share of the points, times the view's area in square radians
    # A point is on a plane within a + b * range squared metres of it, and at most c.
    plane_tolerance_m: tuple[PositiveFloat, NonNegativeFloat, PositiveFloat] = (0.004, 0.006, 0.12)
    ransac_points: int = Field(default=256, ge=16, le=4096)  # that vote
    ransac_planes: int = Field(default=64, ge=1, le=256)  # that are tried
    normal_neighbours: int = Field(default=12, ge=3, le=32)


class SaliencySampling(Settings):
    """For a person in a room: the region of interest, which gets most of the sample."""

    points: int = Field(default=2048, ge=256, le=16384)  # in which change and connected bodies are looked for
    pool: int = Field(default=24576, ge=2048, le=262144)  # from which the region's candidates are drawn
    snapshot_every_s: PositiveFloat = 0.25  # between the depth images that tell free space
    decay_s: PositiveFloat = 6.0  # the time constant with which saliency fades
    still_person: float = Field(default=0.15, gt=0, le=1)  # the saliency of a person-sized thing that has not moved
    body_reach_m: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.8, 1.7, 0.8)  # from the part that moves
    dilation_m: PositiveFloat = 0.14  # which takes in thin limbs, and the floor at the feet
    odds: PositiveFloat = 4.0  # sampled points in the region for each outside it


class VoxelSampling(Settings):
    """For a LiDAR: one point for each voxel, from grids of many sizes."""

    max_points: int = Field(default=300_000, ge=1024, le=10_000_000)  # Larger scans are first subsampled.
    finest_m: float = Field(default=0.1, ge=0.01)
    levels: int = Field(default=8, ge=3, le=12)  # of voxels, each twice the size of the last
    ground_levels: int = Field(default=2, ge=0, le=4)  # The ground's voxels are this many levels coarser.
    ground_cell_m: PositiveFloat = 1.0  # of the grid in which the lowest points are found
    ground_slope: PositiveFloat = 0.2  # the steepest
    ground_band_m: PositiveFloat = 0.18  # above a cell's lowest point
    small_object: PositiveFloat = (
        48.0  # third-level voxels in 3 by 3 cells, below which an object is sampled more finely
    )


class NeighbourSearch(Settings):
    """How many neighbours each layer reads."""

    tube: NeighbourCount = 12  # of an anchor, in each frame of the 4D convolution
    point: int = Field(default=8, ge=5, le=32)  # of a sampled point
    anchors: int = Field(default=3, ge=1, le=4)  # of a sampled point
    flow: int = Field(default=6, ge=3, le=32)  # over which scene flow is smoothed; at most `point`
    flow_rounds: int = Field(default=2, ge=1, le=8)  # of matching and smoothing
    token_flow: NeighbourCount = 4  # whose flow is an anchor's; at most `tube`
    # For the backbone `scan`:
    scan: int = Field(default=10, ge=5, le=32)  # of a point, at each level of the pyramid
    spacings_m: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.3, 0.8, 2.0)  # of each level's points, roughly
    column_m: PositiveFloat = 0.5  # the width of the narrowest column in which heights are measured


class TokenAssociation(Settings):
    """How the scene memory's tokens are kept and replaced."""

    max_age_s: PositiveFloat = 3.0  # unseen, after which a token's slot is free
    fade_s: PositiveFloat = 3.0  # the time constant with which its features fade
    # Below 1, the weight of a token in view, so that tokens are replaced only where the scene has outgrown them.
    newcomer_weight: PositiveFloat = 0.4


class InputConfig(Settings):
    """A model reads only the groups that its sampler and its backbone use."""

    # Degrees of roll and of pitch that the network has trained on, and that levelling therefore leaves alone.
    camera_tilt_deg: tuple[NonNegativeFloat, NonNegativeFloat] = (8.0, 20.0)
    lidar_tilt_deg: tuple[NonNegativeFloat, NonNegativeFloat] = (5.0, 5.0)
    surface: SurfaceSampling = SurfaceSampling()
    saliency: SaliencySampling = SaliencySampling()
    voxels: VoxelSampling = VoxelSampling()
    neighbours: NeighbourSearch = NeighbourSearch()
    association: TokenAssociation = TokenAssociation()
