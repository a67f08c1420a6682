"""The motion data sets, each in its publisher's layout: what its files are, who is in them and what they do."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..pose import Pose
from ..skeleton import RATE
from . import classes, kinect
from .amc import AMC_RATE, read_amc
from .bvh import read_bvh
from .gltf import read_glb
from .retarget import Naming, naming, retarget
from .rig import Recording

MOTIONBUILDER = naming("Spine", "Head", "{}Arm {}ForeArm {}Hand {}Hand {}UpLeg {}Leg {}Foot {}ToeBase", "Left Right")
DAZ = naming("chest", "head", "{}Shldr {}ForeArm {}Hand {}Hand {}Thigh {}Shin {}Foot {}Foot_end", "l r")
ACCLAIM = naming("upperback", "head", "{}clavicle {}humerus {}radius {}hand {}hipjoint {}femur {}tibia {}foot", "l r")
ACCLAIM_BVH = naming("thorax", "head", "{}humerus {}radius {}wrist {}hand {}femur {}tibia {}foot {}toes", "l r")
BANDAI = naming("Chest", "Head", "UpperArm{} LowerArm{} Hand{} Hand{} UpperLeg{} LowerLeg{} Foot{} Toes{}", "_L _R")
UNREAL = naming("spine_02", "head", "upperarm{} lowerarm{} hand{} hand{} thigh{} calf{} foot{} ball{}", "_l _r")
RIGIFY = naming(
    "DEF-spine.002",
    "DEF-head",
    "DEF-upper_arm{} DEF-forearm{} DEF-hand{} DEF-hand{} DEF-thigh{} DEF-shin{} DEF-foot{} DEF-toe{}",
    ".L .R",
)
KINECT = naming("spine", "head", "{}shoulder {}elbow {}wrist - {}hip {}knee {}ankle -", "left_ right_")

NUCLA_RATE = 12.0  # Not published. At this rate its people sit down as fast as those of the other sets.
UTKINECT_RATE = 60.0  # of its frame numbers, which count the colour and the depth images
BANDAI_TAKES = 4  # of each motion in each style; the dozens of others repeat them


class Span(NamedTuple):
    """What the publisher says happens, as one of `labelling.HINTS`, between two times in seconds."""

    hint: str
    start: float = 0.0
    end: float = np.inf


class Take(NamedTuple):
    """One retargeted recording."""

    name: str
    subject: str
    pose: Pose
    spans: list[Span]
    error: np.ndarray | None = None  # (T,): a tracker's, in metres


def _naming_of(recording: Recording) -> Naming:
    for names in (MOTIONBUILDER, DAZ, ACCLAIM_BVH, UNREAL, RIGIFY):
        if set(names.values()) <= set(recording.positions):
            return names
    raise ValueError(f"no known skeleton has the joints {sorted(recording.positions)}")


def accad(folder: Path) -> Iterator[Take]:
    for path in sorted(folder.rglob("*.bvh")):
        if hint := classes.match(classes.ACCAD, path.stem):
            yield Take(path.stem, path.stem.split("_")[0], retarget(read_bvh(path), MOTIONBUILDER), [Span(hint)])


def hdm05(folder: Path) -> Iterator[Take]:
    for path in sorted(folder.rglob("*.amc")):
        _, actor, motion, *_ = path.stem.split("_")
        if hint := classes.match(classes.HDM05, motion):
            recording = read_amc(path.with_name(f"HDM_{actor}.asf"), path)
            yield Take(path.stem, actor, retarget(recording, ACCLAIM), [Span(hint)])


def cmu(folder: Path) -> Iterator[Take]:
    for name, path in sorted({path.stem: path for path in sorted(folder.rglob("*.bvh"))}.items()):
        if hint := classes.match(classes.CMU, name):
            recording = read_bvh(path)
            pose = retarget(_trimmed(recording), _naming_of(recording))
            yield Take(name, name.split("_")[0], pose, [Span(hint)])
    for path in sorted(folder.rglob("*.amc")):
        if path.stem in classes.CMU_SPANS:
            subject = path.stem.split("_")[0]
            spans = [Span(hint, start / AMC_RATE, end / AMC_RATE) for hint, start, end in classes.CMU_SPANS[path.stem]]
            yield Take(path.stem, subject, retarget(read_amc(path.with_name(f"{subject}.asf"), path), ACCLAIM), spans)


def _trimmed(recording: Recording) -> Recording:
    """CMU's BVH conversions begin with a T-pose."""
    positions, orientations = recording.positions, recording.orientations
    return Recording(*({name: values[1:] for name, values in table.items()} for table in (positions, orientations)))


def mesh2motion(folder: Path) -> Iterator[Take]:
    for path in sorted(folder.rglob("human*.glb")):
        for name, recording in read_glb(path).items():
            if hint := classes.match(classes.MESH2MOTION, name):
                pose = retarget(recording, _naming_of(recording))
                yield Take(name, "animator", pose, [Span(hint)])


def bandai_namco(folder: Path) -> Iterator[Take]:
    for path in sorted(folder.rglob("*.bvh")):
        _, motion, _, number = path.stem.split("_")
        if int(number) <= BANDAI_TAKES and (hint := classes.match(classes.BANDAI_NAMCO, motion)):
            yield Take(path.stem, "actors", retarget(read_bvh(path), BANDAI), [Span(hint)])


def _tracked(name: str, joints: np.ndarray, times: np.ndarray, spans: list[Span]) -> Take:
    recording, error = kinect.cleaned(joints, times)
    return Take(name, re.findall(r"s(\d\d)", name)[0], retarget(recording, KINECT), spans, error)


def _tracked_clips(
    pattern: str, read: Callable[[Path], np.ndarray], rate: float, hints: dict[int, str]
) -> Callable[[Path], Iterator[Take]]:
    """A set of one action a file, named aNN_sNN_..."""

    def takes(folder: Path) -> Iterator[Take]:
        for path in sorted(folder.rglob(pattern)):
            if (hint := hints.get(int(path.name[1:3]))) and len(joints := read(path)) > rate:
                yield _tracked(path.stem, joints, np.arange(len(joints)) / rate, [Span(hint)])

    return takes


def utkinect(folder: Path) -> Iterator[Take]:
    """Each labelled range is a take of its own: people leave the view between them."""
    for name, lines in re.findall(r"(s\d\d_e\d\d)\s+((?:\w+:.*\s*)+)", (folder / "actionLabel.txt").read_text()):
        numbers, joints = kinect.read_utkinect(next(folder.rglob(f"joints_{name}.txt")))
        for label, first, last in re.findall(r"(\w+):\s*(\d+)\s+(\d+)", lines):
            margin = 0.5 * UTKINECT_RATE
            within = (numbers >= int(first) - margin) & (numbers <= int(last) + margin)
            if label in classes.UTKINECT and within.sum() > RATE / 3:
                times = (numbers[within] - numbers[within][0]) / UTKINECT_RATE
                yield _tracked(f"{name}_{label}", joints[within], times, [Span(classes.UTKINECT[label])])


@dataclass(frozen=True)
class Source:
    """A data set. Its subjects are for training unless they are listed for validation or testing."""

    takes: Callable[[Path], Iterator[Take]]
    permissive: bool
    weight: float  # how much its clips are favoured: trackers' are the least true to life
    validation: tuple[str, ...] = ()
    test: tuple[str, ...] = ()

    def split_of(self, subject: str) -> str:
        return "test" if subject in self.test else "validation" if subject in self.validation else "train"


_TEN_SUBJECTS = (("07",), ("08", "10"))
SOURCES = {
    "accad": Source(accad, True, 1.0),
    "cmu": Source(cmu, True, 1.0, ("05", "12", "16"), ("02", "08", "35")),
    "hdm05": Source(hdm05, True, 1.0, ("tr",), ("mm",)),
    "mesh2motion": Source(mesh2motion, True, 0.5),
    "bandai_namco": Source(bandai_namco, False, 0.7),
    "kard": Source(_tracked_clips("*_realworld.txt", kinect.read_kard, RATE, classes.KARD), False, 0.6, *_TEN_SUBJECTS),
    "msr_daily": Source(
        _tracked_clips("*_skeleton_proj.txt", kinect.read_msr_daily, RATE, classes.MSR_DAILY),
        False,
        0.4,
        *_TEN_SUBJECTS,
    ),
    "nucla": Source(
        _tracked_clips("a*.json", kinect.read_nucla, NUCLA_RATE, classes.NUCLA), False, 0.3, *_TEN_SUBJECTS
    ),
    "utkinect": Source(utkinect, False, 0.5, *_TEN_SUBJECTS),
}
