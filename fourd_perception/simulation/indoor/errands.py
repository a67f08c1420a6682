"""Where a person on foot may go next. Each function returns a longer timeline to try, or None if it found no way."""

import numpy as np

from ..humans import RATE, Motion, hold, join, layer
from ..humans.editing import arc_lengths
from .mesh import direction, heading_of, wrapped
from .performer import UPRIGHT, Performer


def stroll(person: Performer, action: str = "walk") -> Motion | None:
    """Walk or run to a place in view, often by way of others, and now and then waving."""
    rng = person.stage.rng
    start = person.motion.root[-1, :2] if person.motion else person.pick_spot()
    route = np.empty((0, 2))
    for _ in range(rng.integers(2, 6)):
        if arc_lengths(route)[-1] > 7:
            break
        goal = person.pick_spot(near=8)
        if start is None or goal is None or (leg := person.route_to(goal, start)) is None or len(leg) < 8:
            continue
        if not len(route) or abs(wrapped(heading_of(leg[5] - leg[0]) - heading_of(route[-1] - route[-6]))) < 2.1:
            route, start = np.vstack([route, leg]), goal
    if not len(route) or arc_lengths(route)[-1] < (2.2 if action == "run" else 0.8):
        return None
    if person.motion is None:
        person.stage.routes.append(route)
    plan = person.travel(route, action)
    if plan and action == "walk" and not person.load and len(plan) - person.frame > 3.5 * RATE and rng.random() < 0.08:
        return layer(plan, person.sample("wave", start="standing"), len(plan) - int(3 * RATE))
    return plan


def accompany(person: Performer) -> Motion | None:
    """Begin the episode walking beside or behind somebody, or towards them."""
    stage, rng = person.stage, person.stage.rng
    if not stage.routes:
        return None
    route = stage.routes[-1][:: rng.choice([1, 1, -1])] + rng.uniform(0.55, 0.9) * direction(rng.uniform(0, 2 * np.pi))
    if stage.floor.clearance(route[[0, -1]]).min() < 0.22:
        return None
    own = stage.floor.route(route[0], route[-1], stage.routes[-1][::3])
    return None if own is None else person.travel(own)


def pass_out_of_view(person: Performer) -> Motion | None:
    """Leave; or, at the episode's beginning, be about to enter."""
    stage, time = person.stage, person.frame / RATE + 3 * bool(person.motion)
    near = person.motion.root[-1, :2] if person.motion else person.pick_spot()
    if near is None:
        return None
    spots = stage.rng.choice(stage.spots, 100)
    hidden = [
        stage.sight.share_seen(spots + shift, UPRIGHT, time) == 0 for shift in 0.35 * direction(np.arange(3) * 2.1)
    ]
    spots = spots[np.all(hidden, 0)]
    if not len(spots):
        return None
    outside = spots[np.linalg.norm(spots - near, axis=1).argmin()]
    route = person.route_to(outside) if person.motion else person.route_to(near, outside)
    plan = None if route is None else person.travel(route)
    if plan is None or person.motion:
        return plan
    waiting = hold(plan[:1], stage.rng.uniform(0.1, 0.4 * stage.traffic.frames / RATE + 0.1), stage.rng)
    return join(waiting, plan, align=False)


def join_group(person: Performer) -> Motion | None:
    """Stand close to where somebody else is or will be, to listen or to talk."""
    stage, rng = person.stage, person.stage.rng
    others = [key.motion for key in stage.traffic.courses if isinstance(key, Performer) and key is not person]
    if not others or (other := others[rng.integers(len(others))]) is None:
        return None
    bearings = other[-1:].headings[0] + rng.normal(0, 1.0, 8)
    spots = other.root[-1, :2] + rng.uniform(0.55, 1.1, (8, 1)) * direction(bearings)
    usable = (stage.floor.clearance(spots) > 0.22) & (person.appeal(spots, UPRIGHT, 5) > 0)
    usable &= stage.traffic.room_at(person, spots, person.frame + 60 * bool(person.motion)) > 0.5
    if not usable.any():
        return None
    spot, bearing = spots[usable.argmax()], bearings[usable.argmax()]
    heading = bearing + np.pi + rng.normal(0, 0.4) if rng.random() < 0.75 else other[-1:].headings[0]
    if person.load or rng.random() < 0.5:
        clip = person.sample("idle", start="standing", seconds=rng.uniform(1.5, 4))
    else:
        clip = person.sample("other", start="standing", style="gesticulate")
    return person.arrive_for(clip.placed(heading, spot))


def approach_camera(person: Performer) -> Motion | None:
    """Stand right before the camera, as one does to use a robot."""
    stage, rng = person.stage, person.stage.rng
    time = person.frame / RATE + 2 * bool(person.motion)
    bearings = rng.uniform(0, 2 * np.pi, 30)
    spots = stage.sight.position(time) + rng.uniform(0.55, 1.3, (30, 1)) * direction(bearings)
    seen = stage.sight.share_seen(spots, (0.2, 0.6, 1.0, 1.3, 1.6), time) > 0
    if not len(usable := np.flatnonzero(seen & (stage.floor.clearance(spots) > 0.24))):
        return None
    clip = person.sample("idle", start="standing", seconds=rng.uniform(0.5, 1.5))
    return person.arrive_for(clip.placed(bearings[usable[0]] + np.pi + rng.normal(0, 1), spots[usable[0]]))


def stand_by(person: Performer) -> Motion | None:
    """Stand right against a wall or a piece of furniture."""
    stage, rng = person.stage, person.stage.rng
    spots = stage.floor.spots(0.15)
    spots = rng.choice(spots[stage.floor.clearance(spots) < 0.25], 100)
    weights = person.appeal(spots, UPRIGHT, 3)
    if not weights.any():
        return None
    clip = person.sample("idle", start="standing", seconds=rng.uniform(0.5, 2))
    clip = clip.placed(rng.uniform(-np.pi, np.pi), rng.choice(spots, p=weights / weights.sum()))
    return person.arrive_for(clip) if person.fits(clip[::10].joints()) else None
