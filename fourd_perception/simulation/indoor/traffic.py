"""Keeps everything that moves apart, with a reservation table in space and time.

Whoever has no further plans is taken to stay where they are for ever, so waiting is always safe. This is the rule of
token passing (Ma et al., 2017).
"""

from typing import NamedTuple

import numpy as np

STRIDE = 3  # Frames between checks; a runner covers 0.4 m in them.


class Course(NamedTuple):
    """A few discs on the floor that cover a body, from the first frame on."""

    centres: np.ndarray  # (T, K, 2)
    radii: np.ndarray  # (K,)

    def at(self, frames: np.ndarray) -> np.ndarray:
        return self.centres[np.minimum(frames, len(self.centres) - 1)]


class Traffic:
    def __init__(self, frames: int) -> None:
        self.frames = frames
        self.courses: dict[object, Course] = {}

    def is_free(self, owner: object, course: Course, since: int) -> bool:
        """Whether a course meets nobody else's, from a frame until the episode's end."""
        frames = np.arange(since, self.frames, STRIDE)
        own = course.at(frames)[:, :, None]
        for other in self._others(owner):
            gaps = np.linalg.norm(own - other.at(frames)[:, None], axis=-1)
            if (gaps < course.radii[:, None] + other.radii).any():
                return False
        return True

    def places_taken(self, owner: object, since: int) -> np.ndarray:
        """(N, 2): where the others are over the two seconds from that frame, and where they come to rest."""
        frames = np.array([since, since + 30, since + 45, since + 60, self.frames])
        places = [other.at(frames).reshape(-1, 2) for other in self._others(owner)]
        return np.concatenate([np.empty((0, 2)), *places])

    def room_at(self, owner: object, spots: np.ndarray, since: int) -> np.ndarray:
        """(N, 2) -> (N,) how near anybody else comes to each spot from that frame on, in metres."""
        frames = np.arange(min(since, self.frames - 1), self.frames, 3 * STRIDE)
        passed = np.concatenate([np.full((1, 2), np.inf), *(other.at(frames)[:, 0] for other in self._others(owner))])
        return np.linalg.norm(spots[:, None] - passed, axis=-1).min(1)

    def _others(self, owner: object) -> list[Course]:
        return [course for key, course in self.courses.items() if key is not owner]
