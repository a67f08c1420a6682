"""One person's timeline while it is being planned, and the stage that it is planned on."""

from dataclasses import dataclass, field

import numpy as np

from ..humans import POSTURES, RATE, Body, Motion, MotionLibrary, join, turn
from ..humans.editing import arc_lengths
from ..humans.skeleton import ANKLE, HEAD, PELVIS
from .floor import Floor, along
from .mesh import direction, heading_of, wrapped
from .pieces import Patch
from .sight import Sight
from .traffic import Course, Traffic

UPRIGHT, SEATED, LOW = (0.4, 1.0, 1.5), (0.6, 0.85, 1.15), (0.15, 0.3)  # the heights that must be in view
PUSHED_AHEAD = 0.85  # metres from the hips to the middle of a trolley


@dataclass
class Stage:
    floor: Floor
    seats: list[Patch]
    beds: list[Patch]
    sight: Sight
    traffic: Traffic
    library: MotionLibrary
    rng: np.random.Generator
    in_full_view: bool = False  # whether people must keep to places where all of them is seen
    routes: list[np.ndarray] = field(default_factory=list)  # that people are walking as the episode begins

    def __post_init__(self) -> None:
        self.spots = self.floor.spots(0.26)


class Performer:
    """Plans are whole timelines, each the committed one with more joined to its end. None is an empty one."""

    def __init__(self, stage: Stage, body: Body, load: str | None = None) -> None:
        self.stage, self.body, self.load = stage, body, load
        self.motion: Motion | None = None

    @property
    def frame(self) -> int:
        """The first that has no plan yet."""
        return len(self.motion) if self.motion else 0

    @property
    def posture(self) -> str | None:
        return POSTURES[self.motion.postures[-1]] if self.motion else None

    def commit(self, plan: Motion | None) -> bool:
        """Adopt a plan, unless it runs into somebody."""
        if plan is None:
            return False
        traffic, added = self.stage.traffic, plan[self.frame :]
        centres, radii = added.joints()[:, [PELVIS, HEAD, *ANKLE], :2], [0.21, 0.16, 0.09, 0.09]
        if self.load == "push":
            ahead = added.root[:, :2] + PUSHED_AHEAD * direction(added.headings)
            if self.stage.floor.clearance(ahead).min() < 0.25:
                return False
            centres, radii = np.concatenate([centres, ahead[:, None]], 1), [*radii, 0.4]
        if self in traffic.courses:
            centres = np.concatenate([traffic.courses[self].centres, centres])
        course = Course(centres, np.array(radii))
        if not traffic.is_free(self, course, self.frame):
            return False
        self.motion, traffic.courses[self] = plan, course
        return True

    def wait(self, clip: Motion) -> None:
        """Stay put, which needs no check: the place is reserved."""
        assert self.motion
        courses = self.stage.traffic.courses
        self.motion = join(self.motion, clip, align=False)
        courses[self] = courses[self]._replace(centres=courses[self].at(np.arange(len(self.motion))))

    def sample(self, action: str, **wishes: str | float | None) -> Motion:
        return self.stage.library.sample(self.stage.rng, action, scale=self.body.scale, **wishes)  # type: ignore[arg-type]

    def pick_spot(
        self, heights: tuple[float, ...] = UPRIGHT, clearance: float = 0.26, near: float = 5.0
    ) -> np.ndarray | None:
        """A free place in view, not much more than `near` metres away. Every range from the camera is as likely."""
        stage, rng = self.stage, self.stage.rng
        eye = stage.sight.position(self.frame / RATE)
        close = eye + rng.uniform(0.6, 2, (150, 1)) * direction(rng.uniform(0, 2 * np.pi, 150))
        spots = np.vstack([rng.choice(stage.spots, 400), close])
        spots = spots[stage.floor.clearance(spots) > clearance]
        weights = self.appeal(spots, heights, near)
        if not weights.any():
            return None
        bands = np.linalg.norm(spots - eye, axis=1).astype(int)
        weights /= np.bincount(bands, weights > 0)[bands] + 2
        spots = rng.choice(spots, 8, p=weights / weights.sum()) + rng.uniform(-0.04, 0.04, (8, 2))
        free = stage.traffic.room_at(self, spots, self.frame + 30 * bool(self.motion)) > 0.35 + clearance
        return spots[free.argmax()] if free.any() else None

    def appeal(self, spots: np.ndarray, heights: tuple[float, ...], near: float) -> np.ndarray:
        """(N, 2) -> (N,) weights that favour places that are in view a little later, and soon reached."""
        stage, time = self.stage, self.frame / RATE + (2.5 if self.motion else 1)
        seen = stage.sight.share_seen(spots, heights, time)
        weights = np.sqrt(seen) * (seen > 0)
        if stage.in_full_view:
            eye = stage.sight.position(time)
            bearings = heading_of(stage.traffic.places_taken(self, self.frame) - eye)
            apart = np.abs(wrapped(heading_of(spots - eye)[:, None] - bearings)).min(1, initial=1)
            weights = (seen == 1) * np.where(apart > 0.12, 1, 0.01) * (np.linalg.norm(spots - eye, axis=1) < 5.5)
        if self.motion:
            weights = weights * np.exp(-((np.linalg.norm(spots - self.motion.root[-1, :2], axis=1) / near) ** 2))
        return weights

    def route_to(self, goal: np.ndarray, start: np.ndarray | None = None) -> np.ndarray | None:
        if start is None:
            assert self.motion
            start = self.motion.root[-1, :2]
        return self.stage.floor.route(start, goal, self.stage.traffic.places_taken(self, self.frame))

    def travel(self, route: np.ndarray, action: str = "walk") -> Motion | None:
        """The plan to follow a route. It is the committed one, if the route is too short for a step."""
        if arc_lengths(route)[-1] < 0.15:
            return self.motion
        clip = self.stage.library.travel(self.stage.rng, route, action, self.body.scale)
        # Rounding the route's corners may have cut one. At its ends, one may stand within a seat's outline.
        hips = clip.root[:, :2]
        under_way = (np.linalg.norm(hips[:, None] - route[[0, -1]], axis=-1) > 0.2).all(1)
        if self.stage.floor.height(hips[under_way]).any():
            return None
        if self.motion is None:
            return clip
        setting_off = float(heading_of(along(route, np.array([0.4]))[0] - route[0]))
        return join(self.facing(self.motion, setting_off, 1.5), clip, fade=0.5, align=False)

    def facing(self, plan: Motion, heading: float, tolerance: float = 0.7) -> Motion:
        """The plan, with a turn on the spot if the next clip's fade cannot make up the difference."""
        angle = float(wrapped(heading - plan[-1:].headings[0]))
        if abs(angle) < tolerance:
            return plan
        return join(plan, turn(self.stage.rng, angle - 0.5 * np.sign(angle) * tolerance))

    def arrive_for(self, clip: Motion, route: np.ndarray | None = None) -> Motion | None:
        """The plan to go to where a placed clip begins, and perform it. With no timeline yet, just the clip."""
        if self.motion is None:
            return clip
        route = self.route_to(clip.root[0, :2]) if route is None else route
        plan = None if route is None else self.travel(route)
        return None if plan is None else join(self.facing(plan, clip.headings[0]), clip, align=False)

    def fits(self, joints: np.ndarray) -> bool:
        """Whether (..., 3) joints all keep out of the walls and the furniture."""
        return bool((self.stage.floor.height(joints[..., :2]) <= np.maximum(joints[..., 2] - 0.03, 0)).all())
