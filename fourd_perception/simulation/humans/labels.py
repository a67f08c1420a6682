"""The names of actions, postures and body parts, and the labels that follow from geometry alone.

docs/simulated-people.md defines each of them.
"""

import numpy as np

from .skeleton import KNEE, NECK, PELVIS, SEAT_TO_HIP

ACTIONS = (
    *("walk", "run", "sit_down", "stand_up", "lie_down", "pick_up"),
    *("reach", "wave", "clap", "fall", "other", "idle"),
)
WALK, RUN, SIT_DOWN, STAND_UP, LIE_DOWN, PICK_UP, REACH, WAVE, CLAP, FALL, OTHER, IDLE = range(len(ACTIONS))
UNKNOWN = -1  # a doubtful frame, for training to ignore

POSTURES = ("standing", "sitting", "crouching", "lying")
STANDING, SITTING, CROUCHING, LYING = range(len(POSTURES))

PARTS = ("head", "torso", "arm", "hand", "leg", "foot")


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and the end (exclusive) of each stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def find_onsets(actions: np.ndarray) -> np.ndarray:
    """Where an event begins: a named action follows a different one. Unknown frames neither begin nor end one."""
    known = np.flatnonzero(actions != UNKNOWN)
    onsets = np.zeros(len(actions), bool)
    onsets[known] = (np.diff(actions[known], prepend=UNKNOWN) != 0) & (actions[known] < OTHER)
    return onsets


def find_postures(joints: np.ndarray, surface: np.ndarray, bed: bool = False) -> np.ndarray:
    """Each frame's posture, from canonical joints (T, J, 3) and the height (T,) of what is under the hips.

    That is the floor or a seat, unless it is a `bed`.
    """
    hips, neck = joints[:, PELVIS, 2], joints[:, NECK, 2]
    uprightness = (neck - hips) / np.linalg.norm(joints[:, NECK] - joints[:, PELVIS], axis=1)
    low = (hips < 0.66) | (neck < 0.95)
    on_furniture = (surface > 0) & (low | (hips < surface + SEAT_TO_HIP + 0.12))
    postures = np.where(low, CROUCHING, STANDING)
    postures[on_furniture | (hips < 0.2)] = SITTING
    ground = surface * bed
    stretched_out = (uprightness < 0.35) & (np.abs(hips - joints[:, KNEE, 2].min(1)) < 0.2) & (surface == ground)
    postures[((hips < ground + 0.3) & (neck < ground + 0.42) & (uprightness < 0.6)) | (low & stretched_out)] = LYING
    return postures.astype(np.int8)
