"""Recorded and rag-doll clips, packed into arrays and cached, so that each source is retargeted or simulated once."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .cache import cached_arrays
from .capture.clips import clips_of
from .capture.sources import SOURCES
from .cycles import gait_cycle
from .labels import ACTIONS, POSTURES
from .motion import FRAME_FIELDS, Motion, Support
from .rotations import from_quaternion, to_quaternion
from .skeleton import RATE

FALL_SEEDS = 1500
RAGDOLL = "ragdoll"
_PACKAGE = Path(__file__).parent
_SHARED_CODE = ("skeleton.py", "labels.py", "motion.py", "pose.py", "rotations.py", "editing.py", "store.py")


@dataclass(frozen=True)
class StoredClip:
    """A clip that is unpacked when it is asked for."""

    name: str
    source: str
    subject: str
    split: str
    permissive: bool
    furniture: Support | None
    cyclic: bool  # one stride of a walk or run, for `cycles.repeated`
    frames: dict[str, np.ndarray]  # as in `Motion`, but with rotations as quaternions

    @property
    def start(self) -> str:
        return POSTURES[self.frames["postures"][0]]

    @property
    def end(self) -> str:
        return POSTURES[self.frames["postures"][-1]]

    @property
    def support(self) -> str | None:
        return self.furniture.kind if self.furniture else None

    def seconds_of(self, action: str) -> float:
        return float((self.frames["actions"] == ACTIONS.index(action)).sum() / RATE)

    def motion(self) -> Motion:
        frames: dict[str, Any] = {field: values.copy() for field, values in self.frames.items()}
        frames["rotations"] = from_quaternion(frames["rotations"].astype(float)).astype(np.float32)
        credit: dict[str, Any] = {"source": self.source, "subject": self.subject, "permissive": self.permissive}
        return Motion(**frames, **credit, name=self.name, support=self.furniture)


def recorded_clips(data: Path, cache: Path, permissive: bool) -> list[StoredClip]:
    """The clips of every source that has a folder in `data`."""
    present = [name for name in SOURCES if (data / name).is_dir()]
    if not present:
        raise FileNotFoundError(f"{data} holds none of the motion folders {', '.join(SOURCES)}")
    wanted = [name for name in present if SOURCES[name].permissive or not permissive]
    return [clip for name in wanted for clip in _of_source(name, data / name, cache)]


def ragdoll_clips(cache: Path, seeds: int = FALL_SEEDS) -> list[StoredClip]:
    """Simulated falls. One seed in ten is for validation and one for testing. Only filling the cache needs MuJoCo."""

    def simulate() -> Iterable[Motion]:
        from .ragdoll.falls import simulate_fall  # It needs an extra.

        return filter(None, map(simulate_fall, range(seeds)))

    code = [*sorted(_PACKAGE.glob("ragdoll/*.py")), *sorted(_PACKAGE.glob("procedural/*.py"))]
    arrays = _cached(cache, RAGDOLL, code, simulate, str(seeds))
    return _unpack(arrays, RAGDOLL, True, lambda seed: {8: "validation", 9: "test"}.get(int(seed) % 10, "train"))


def _of_source(name: str, folder: Path, cache: Path) -> list[StoredClip]:
    source = SOURCES[name]

    def retarget() -> Iterable[Motion]:
        for take in source.takes(folder):
            for clip in clips_of(take):
                yield clip
                if clip.name.startswith(("walk/", "run/")) and take.error is None and (cycle := gait_cycle(clip)):
                    yield replace(cycle, name=f"{clip.name}#cycle")

    listing = sorted(f"{path.name} {path.stat().st_size}" for path in folder.rglob("*.*"))
    code = [*sorted(_PACKAGE.glob("capture/*.py")), _PACKAGE / "cycles.py"]
    return _unpack(_cached(cache, name, code, retarget, "".join(listing)), name, source.permissive, source.split_of)


def _cached(
    cache: Path, name: str, code: list[Path], make: Callable[[], Iterable[Motion]], inputs: str
) -> dict[str, np.ndarray]:
    return cached_arrays(
        cache, name, [*code, *(_PACKAGE / file for file in _SHARED_CODE)], lambda: _pack(make()), inputs
    )


def _pack(clips: Iterable[Motion]) -> dict[str, np.ndarray]:
    index, columns = [], dict[str, list[np.ndarray]]()
    for clip in clips:
        index.append([clip.name, clip.subject, len(clip), clip.support and asdict(clip.support)])
        for field in FRAME_FIELDS:
            values = to_quaternion(clip.rotations).astype(np.float16) if field == "rotations" else getattr(clip, field)
            columns.setdefault(field, []).append(values)
    return {"index": np.array(json.dumps(index)), **{field: np.concatenate(parts) for field, parts in columns.items()}}


def _unpack(
    arrays: dict[str, np.ndarray], source: str, permissive: bool, split_of: Callable[[str], str]
) -> list[StoredClip]:
    clips, start = [], 0
    for name, subject, length, support in json.loads(arrays["index"].item()):
        frames = {field: arrays[field][start : start + length] for field in FRAME_FIELDS}
        furniture, cyclic = support and Support(**support), name.endswith("#cycle")
        clips.append(StoredClip(name, source, subject, split_of(subject), permissive, furniture, cyclic, frames))
        start += length
    return clips
