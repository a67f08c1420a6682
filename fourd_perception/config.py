"""Everything that defines a model besides its weights. It is saved as `model.yaml`."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from .input_config import InputConfig
from .ops.kernels import MAX_POINTS, SMALL_CLOUD
from .settings import Settings
from .types import IDLE

FORMAT_VERSION = 3
UNLABELLED_COLOUR = "#808080"
Colour = Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]
Levelling = Literal["none", "roll", "full"]
Sampling = Literal["shape", "change", "voxels", "indoor"]


class NetworkSettings(Settings):
    """The network's architecture, and how a cloud becomes its input."""

    backbone: Literal["p4transformer", "pptr", "ptv2", "scan"] = "p4transformer"
    # `change` is for one person in a room. With the backbone `scan`: `voxels` for a LiDAR, and `indoor` for a camera.
    sampling: Sampling = "shape"
    levelling: Levelling = "full"  # `roll` keeps a camera's pitch, for a model that is used to looking down
    candidates: int = Field(default=2048, ge=256, le=MAX_POINTS)  # drawn from the cloud
    samples: int = Field(default=512, ge=32, le=MAX_POINTS)  # chosen among the candidates; the network sees these
    anchors: int = Field(default=48, ge=4, le=1024)  # tokens made from each frame
    tokens: int = Field(default=64, ge=4, le=2048)  # tokens kept in the scene memory
    radius: PositiveFloat = 0.15  # metres that a token spans: the network's unit of length
    lags: tuple[PositiveFloat, ...] = Field(default=(0.07, 0.2, 0.4), min_length=1, max_length=8)  # seconds back
    kept_frames: int = Field(default=32, ge=1, le=128)  # They must span the longest lag, at the sensor's rate.
    width: int = Field(default=96, ge=16, le=2048, multiple_of=16)
    layers: int = Field(default=1, ge=1, le=8)
    memory: tuple[Literal["geometry", "motion"], ...] = ("geometry", "motion")
    window: int = Field(default=0, ge=0, le=600)  # earlier frames whose tokens are attended to, as the baselines do
    traces: int = Field(default=2, ge=0, le=16)  # layers of gated moving averages over the frames' features
    input: InputConfig = InputConfig()

    @property
    def has_pyramid(self) -> bool:
        """Whether the backbone reads a pyramid of a whole scan, and not the patches around its anchors."""
        return self.backbone == "scan"

    def axes_for(self, sensor_axes: str) -> str:
        """The axes that the network works in, for a sensor that has these."""
        return "body" if self.sampling == "indoor" else sensor_axes

    @model_validator(mode="after")
    def _check_counts(self) -> "NetworkSettings":
        if not self.anchors <= self.samples <= self.candidates:
            raise ValueError("anchors may not exceed samples, nor samples candidates")
        by_voxels = self.sampling in ("voxels", "indoor")
        if not by_voxels and self.candidates > SMALL_CLOUD:
            raise ValueError(f"only `sampling: voxels` and `indoor` take over {SMALL_CLOUD} candidates")
        if by_voxels and self.samples != self.candidates:
            raise ValueError(f"with `sampling: {self.sampling}`, samples must equal candidates")
        if self.has_pyramid and self.samples < 16 * max(self.anchors, 12):
            raise ValueError("the backbone `scan` needs 16 times as many samples as anchors")
        counts, surface = self.input.neighbours, self.input.surface
        if counts.flow > counts.point or counts.token_flow > counts.tube:
            raise ValueError("in input.neighbours, flow may not exceed point, nor token_flow tube")
        if not surface.ransac_planes <= surface.ransac_points <= self.candidates:
            raise ValueError("in input.surface, ransac_planes may not exceed ransac_points, nor those the candidates")
        return self


class DecoderSettings(Settings):
    """Costs are in seconds times log-probability, so that they hold at any frame rate."""

    min_switch_cost: PositiveFloat = 0.05  # where the network sees a new action begin
    max_switch_cost: PositiveFloat = 0.8  # where it does not; the scores alone must then outweigh this
    min_duration: PositiveFloat = 0.3  # seconds; only a segment that the stream's end interrupts can be shorter
    idle_after: PositiveFloat | None = None  # seconds in which nothing has moved, after which the action is `idle`


class TrackSettings(Settings):
    """What a model tracks."""

    classes: dict[str, tuple[str, ...]] = Field(min_length=1)  # each kind of track, and its point classes
    postures: tuple[str, ...] = ()
    vote_radius_m: PositiveFloat = 0.22  # the bandwidth of the mean shift that clusters the points' votes
    min_points: PositiveInt = 6  # of the sample, in a detection
    # A detection this sure and this large is a track at once. Any other must last, with the least confidence.
    sure_confidence: PositiveFloat = 0.9
    sure_points: PositiveInt = 50
    min_confidence: PositiveFloat = 0.75
    confirm_s: PositiveFloat = 0.3
    acceleration: PositiveFloat = 1.2  # m/s by which a velocity may be expected to change in a second
    max_hidden_s: PositiveFloat = 5.0  # for which a track lasts behind something
    max_missed_s: PositiveFloat = 1.0  # and out of view, or where the sensor sees that nothing is


class ModelConfig(Settings):
    """A model's classes, the sensor that it expects, and its settings."""

    format_version: int = FORMAT_VERSION
    name: str
    point_classes: dict[str, Colour]  # name -> colour, in index order; the first is `unlabelled`
    action_classes: list[str]
    axes: Literal["optical", "body"] = "optical"
    range_m: tuple[PositiveFloat, PositiveFloat]
    forward_view: bool = False  # it is for a camera, so it does not suit points behind the sensor
    rate_hz: PositiveFloat
    moving_speed: PositiveFloat = 0.3  # m/s above which a point counts as moving
    clip_frames: PositiveInt | None = None  # set if the model names whole clips of this length
    training_data: str
    network: NetworkSettings = NetworkSettings()
    decoder: DecoderSettings = DecoderSettings()
    tracks: TrackSettings | None = None
    track_network: NetworkSettings | None = None  # which names each track's action, from that track's own points

    @model_validator(mode="after")
    def _check_tracks(self) -> "ModelConfig":
        if not self.tracks:
            if self.track_network:
                raise ValueError("track_network needs tracks")
            return self
        if unknown := {name for names in self.tracks.classes.values() for name in names} - set(self.point_classes):
            raise ValueError(f"tracks.classes names {min(unknown)!r}, which is not among the point classes")
        if not self.network.has_pyramid or self.network.samples != self.network.candidates:
            raise ValueError("tracks need the backbone `scan`, with samples equal to candidates")
        if bool(self.track_network) != bool(self.action_classes) or (
            self.track_network and IDLE not in self.action_classes
        ):
            raise ValueError("a model that tracks has a track_network if it has actions, and `idle` is one of those")
        return self

    def of_track_network(self) -> "ModelConfig":
        """The track network as a model of its own. Its input is a `frontend.crops.Crop`."""
        own = {"network": self.track_network, "tracks": None, "track_network": None}
        return self.model_copy(update=own | {"axes": "body", "forward_view": False})
