"""Furnished rooms with people in them, seen by noisy depth cameras. See docs/simulated-rooms.md."""

from .recording import episode
from .scene import Scene, build_scene
from .settings import Role, Settings
from .truth import POINT_CLASSES, IndoorFrame, PersonTruth

__all__ = ["POINT_CLASSES", "IndoorFrame", "PersonTruth", "Role", "Scene", "Settings", "build_scene", "episode"]
