"""Furnished rooms with people in them, seen by noisy depth cameras. See docs/simulated-rooms.md."""

from .real_people import with_real_person
from .real_rooms import Footage, in_real_room
from .recording import episode
from .scene import Scene, build_scene
from .settings import Role, Settings
from .truth import POINT_CLASSES, IndoorFrame

__all__ = [
    "POINT_CLASSES",
    "Footage",
    "IndoorFrame",
    "Role",
    "Scene",
    "Settings",
    "build_scene",
    "episode",
    "in_real_room",
    "with_real_person",
]
