"""Turning a cloud upright, so that a network sees the same scene from any mount. All of it is in body axes."""

import math

import numpy as np

from ..config import Levelling

UP = np.array([0.0, 0.0, 1.0])
STRAIGHT_DOWN = math.cos(math.radians(75))  # Beyond this pitch, a camera's roll is a mere heading.


def level_rotation(up: np.ndarray, levelling: Levelling, current: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    """The rotation that takes `up` to z and keeps the sensor's heading, or `current` if that does so nearly enough.

    `tilts` are the radians of roll and of pitch that are left alone.
    With `roll`, the cloud is turned only about the line of sight, for a model that is used to looking down.
    """
    if levelling == "none" or (levelling == "roll" and math.hypot(up[1], up[2]) < STRAIGHT_DOWN):
        return current
    roll, pitch = roll_and_pitch(current @ up)
    if abs(roll) <= tilts[0] and (levelling == "roll" or abs(pitch) <= tilts[1]):
        return current
    roll, pitch = roll_and_pitch(up)
    if levelling == "roll" or (abs(pitch) <= tilts[1] and tilts[1] > tilts[0]):
        pitch = 0.0
    about_x = np.array([[1, 0, 0], [0, math.cos(roll), -math.sin(roll)], [0, math.sin(roll), math.cos(roll)]])
    about_y = np.array([[math.cos(pitch), 0, math.sin(pitch)], [0, 1, 0], [-math.sin(pitch), 0, math.cos(pitch)]])
    return about_y @ about_x


def roll_and_pitch(up: np.ndarray) -> tuple[float, float]:
    """Of a sensor that has this unit vector for up, in radians. A positive pitch looks down."""
    across = math.hypot(up[1], up[2])
    return (math.atan2(up[1], up[2]) if across > 1e-6 else 0.0), math.atan2(-up[0], across)
