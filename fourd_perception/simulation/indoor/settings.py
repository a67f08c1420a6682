"""What an episode may be asked to be. Whatever is left as None is drawn at random from the seed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from ..humans import ACTIONS, POSTURES, SPLITS
from .camera_paths import PathKind
from .room_types import RoomKind
from .sensor_models import SensorKind

MOST_PEOPLE = 8
Crop = Literal["mask", "box"]


@dataclass(frozen=True)
class Role:
    """One person's part in a scripted cast. They walk, briefly, to wherever an action needs them to be."""

    actions: tuple[str, ...] = ()  # in order; "idle" is a pause of two seconds
    posture: str = "standing"  # to begin with; sitting is on a seat, and lying is on the floor
    wait_s: float = 0.0  # before the first action; there is always a second or so
    repeats: bool = False  # otherwise they stay idle after the last

    def __post_init__(self) -> None:
        for action in self.actions:
            _check_choice("an action", action, ACTIONS)
        _check_choice("posture", self.posture, POSTURES)


@dataclass(frozen=True)
class Settings:
    size: tuple[int, int] = (160, 120)  # width and height in pixels
    rate_hz: float | None = None  # from 5 to 30
    jitter: bool = True  # whether intervals vary, and a frame is dropped now and then
    people: int | None = None  # up to 8; left to chance, a tenth of the episodes have nobody
    cast: tuple[Role, ...] | None = None  # scripted people, kept in full view, in place of random ones
    room: RoomKind | None = None
    sensor: SensorKind | None = None  # "ideal" is never drawn at random
    camera: PathKind | None = None
    view_degrees: float | None = None  # horizontal, from 55 to 110
    crop: Crop | None = None  # keep one person's own points, or all in a box around them but the floor
    split: str = "train"  # of the motion
    permissive: bool = False  # use only motion and furniture whose terms allow commercial use
    motion: Path | None = None  # a folder of motion capture; rag-doll falls come with it
    stored_only: bool = False  # use procedural motion only where no captured clip or rag doll fits, as for scoring
    anny: bool = False  # take most bodies from the `anny` model
    furniture: Path | None = None  # a folder of Sweet Home 3D libraries
    cache: Path | None = None  # where motion, bodies and furniture are kept once prepared

    def __post_init__(self) -> None:
        for name, choices in (("room", RoomKind), ("sensor", SensorKind), ("camera", PathKind), ("crop", Crop)):
            if getattr(self, name) is not None:
                _check_choice(name, getattr(self, name), get_args(choices))
        _check_choice("split", self.split, SPLITS)
        count = self.people if self.cast is None else len(self.cast)
        for name, value, least, most in (
            ("the number of people", count, 0, MOST_PEOPLE),
            ("rate_hz", self.rate_hz, 5, 30),
            ("view_degrees", self.view_degrees, 55, 110),
            ("the image's shorter side", min(self.size), 8, 4096),
        ):
            if value is not None and not least <= value <= most:
                raise ValueError(f"{name} must be from {least} to {most}, not {value}")
        if self.people not in (None, count):
            raise ValueError(f"people is {self.people}, but the cast has {count} roles")
        if self.crop and count not in (None, 1):
            raise ValueError(f"a crop is of one person, not of {count}")
        if (self.motion or self.anny or self.furniture) and not self.cache:
            raise ValueError("motion, anny and furniture need a cache folder to be prepared in")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
