"""Simulated people: dressed bodies, and labelled motion for them. See docs/simulated-people.md.

Metres, z up, the floor at z = 0, a person faces +x, and motion has 30 frames a second.
"""

from .bodies import AnnyShapes, random_body
from .body import MATERIALS, Body
from .editing import aligned, along, join, layer, reseated
from .labels import ACTIONS, PARTS, POSTURES, UNKNOWN
from .library import SPLITS, MotionLibrary
from .motion import Motion, Support
from .procedural.animation import hold
from .procedural.gait import turn
from .procedural.gestures import CARRIES, carrying
from .skeleton import JOINTS, RATE

__all__ = [
    "ACTIONS",
    "CARRIES",
    "JOINTS",
    "MATERIALS",
    "PARTS",
    "POSTURES",
    "RATE",
    "SPLITS",
    "UNKNOWN",
    "AnnyShapes",
    "Body",
    "Motion",
    "MotionLibrary",
    "Support",
    "aligned",
    "along",
    "carrying",
    "hold",
    "join",
    "layer",
    "random_body",
    "reseated",
    "turn",
]
