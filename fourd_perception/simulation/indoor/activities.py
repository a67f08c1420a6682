"""What a person may do next. Each function returns a longer timeline to try, or None if it found no way."""

from dataclasses import replace

import numpy as np

from ..humans import RATE, Motion, join
from ..renderer import placed
from .mesh import direction, heading_of, transform
from .performer import LOW, SEATED, UPRIGHT, Performer
from .pieces import Patch


def on_the_floor(person: Performer, action: str, start: str = "standing", **wishes: str | float) -> Motion | None:
    """Do something that needs only open floor: here if it fits and is seen, and otherwise somewhere near."""
    stage, rng = person.stage, person.stage.rng
    clip = person.sample(action, start=start, support="floor", **wishes)
    joints = clip[np.linspace(0, len(clip) - 1, 8).astype(int)].joints()
    heights = LOW if joints[..., 2].max(1).min() < 0.7 else UPRIGHT if start == "standing" else SEATED

    def suits(spot: np.ndarray, heading: float) -> bool:
        there = transform(placed((*spot, 0), heading), joints)
        seen = stage.sight.sees(there[[0, -1]], (person.frame + len(clip) / 2) / RATE).mean(1).min()
        return person.fits(there) and seen > (0.85 if stage.in_full_view else 0.25)

    def headings(spot: np.ndarray, natural: float) -> list[float]:
        """The ways to face, best first. Greetings are often meant for the camera."""
        if action in ("wave", "clap") and (stage.in_full_view or rng.random() < 0.2):
            natural = float(heading_of(stage.sight.position(person.frame / RATE) - spot)) + rng.normal(0, 0.3)
        return [natural, *rng.uniform(-np.pi, np.pi, 3)]

    if person.motion and rng.random() < 0.85:
        here = person.motion.root[-1, :2]
        for heading in headings(here, person.motion[-1:].headings[0]):
            if suits(here, heading):
                return join(person.facing(person.motion, heading), clip.placed(heading, here), align=False)
    for _ in range(4):
        spot = person.pick_spot(heights, 0.45 if heights is LOW else 0.26, near=2.5)
        route = person.route_to(spot) if person.motion and spot is not None else None
        if spot is None or (person.motion and route is None):
            continue
        arriving = rng.uniform(-np.pi, np.pi) if route is None else float(heading_of(route[-1] - route[-4:][0]))
        for heading in headings(spot, arriving):
            if suits(spot, heading):
                if action == "fall" and route is not None and heading == arriving and len(route) > 15:
                    return _tripping(person, route, clip)
                return person.arrive_for(clip.placed(heading, spot), route)
    return None


def _tripping(person: Performer, route: np.ndarray, fall: Motion) -> Motion | None:
    """Fall in mid-stride, a little before the route's end."""
    plan = person.travel(route)
    if plan is None:
        return None
    remaining = np.linalg.norm(plan.root[:, :2] - route[-1], axis=1)
    plan = plan[: max(person.frame + 1, int(np.flatnonzero(remaining > 0.35).max(initial=0)))]
    joined = join(plan, fall, fade=0.3)
    return joined if person.fits(joined[len(plan) :: 5].joints()) else None


def take_seat(person: Performer, seated: bool = False) -> Motion | None:
    """Go and sit down; or begin `seated`, which a chair drawn up to a desk also allows."""
    stage, rng = person.stage, person.stage.rng
    seats = [seat for seat in stage.seats if seated or _is_open(person, seat.point(seat.depth / 2, 0), seat.heading)]
    if (seat := _choose(person, seats, SEATED)) is None:
        return None
    hips = seat.point(seat.depth / 2 - min(seat.depth - 0.14, (0.32 if seated else 0.24) * person.body.scale), 0)
    ahead = stage.floor.height(seat.point(seat.depth / 2 + np.array([0.15, 0.3]), 0)).max()
    if not seated:
        clip = person.sample("sit_down", start="standing", support="seat", height=seat.height)
    elif ahead > 1.2:
        return None
    else:
        style = "desk" if ahead > 0.65 and rng.random() < 0.6 else None
        clip = person.sample("idle", support="seat", height=seat.height, style=style, seconds=rng.uniform(0.5, 3))
    return person.arrive_for(clip.supported_at(hips, seat.heading + rng.normal(0, 0.08)))


def stand_near_seat(person: Performer) -> Motion | None:
    """Begin the episode a step or two from a seat that can be sat down on."""
    stage, rng = person.stage, person.stage.rng
    seats = [seat for seat in stage.seats if _is_open(person, seat.point(seat.depth / 2, 0), seat.heading)]
    if (seat := _choose(person, seats, SEATED)) is None:
        return None
    spots = seat.point(seat.depth / 2 + rng.uniform(0.25, 1.2, 20), rng.uniform(-1.2, 1.2, 20))
    usable = (stage.floor.clearance(spots) > 0.22) & (person.appeal(spots, SEATED, 1) > 0)
    if not usable.any():
        return None
    spot = spots[usable.argmax()]
    heading = float(heading_of(seat.point(seat.depth / 2 + 0.3, 0) - spot))
    return person.sample("idle", start="standing", seconds=1.5).placed(heading, spot)


def go_to_bed(person: Performer, lying: bool = False) -> Motion | None:
    """Go and lie down on a bed or a sofa, or begin `lying` there."""
    rng = person.stage.rng
    beds = [bed for bed in person.stage.beds if bed.depth > 0.9 * person.body.height]
    if (bed := _choose(person, beds, (0.8, 0.95))) is None:
        return None
    sides = [s for s in (-1, 1) if _is_open(person, bed.point(0, s * bed.width / 2), bed.heading + s * np.pi / 2)]
    if not sides and not lying:
        return None
    side = rng.choice(sides or [-1, 1])
    if lying:
        clip = person.sample("idle", support="bed", height=bed.height, seconds=rng.uniform(0.5, 3))
    else:
        clip = person.sample("lie_down", start="standing", support="bed", height=bed.height)
    assert clip.support
    if clip.support.edge * side < 0:
        clip = clip.mirrored()
    assert clip.support
    from_edge = abs(clip.support.edge) or 0.42 * person.body.scale
    hips = bed.point(min(0, bed.depth / 2 - 0.9 * person.body.scale), side * max(bed.width / 2 - from_edge, -0.02))
    clip = clip.supported_at(hips, bed.heading + rng.normal(0, 0.04))
    seen = person.stage.sight.sees(clip[-1:].joints() + np.array([0, 0, 0.08]), person.frame / RATE + 2).mean()
    return person.arrive_for(clip) if seen > 0.3 else None


def carry_on(person: Performer, action: str) -> Motion | None:
    """Do something from the present pose and place: get up, say, or wave from a chair."""
    motion = person.motion
    assert motion
    clip = person.stage.library.sample(person.stage.rng, action, after=motion)
    if not motion.supported[-1]:
        possible = person.fits(clip[::5].joints())
    elif action == "fall":
        possible = person.fits(clip[-1:].joints())
    else:
        possible = clip.supported[-1] or _is_open(person, clip.root[-1, :2], clip.headings[-1])
    if not possible:
        return None
    plan = join(motion, clip, align=False)
    return plan if clip.supported[-1] else replace(plan, support=None)


def _choose(person: Performer, places: list[Patch], heights: tuple[float, ...]) -> Patch | None:
    if not places:
        return None
    centres = np.array([place.centre for place in places])
    weights = person.appeal(centres, heights, 1.0 if person.stage.in_full_view else 3.5) * (
        person.stage.traffic.room_at(person, centres, person.frame) > 0.45
    )
    return places[person.stage.rng.choice(len(places), p=weights / weights.sum())] if weights.any() else None


def _is_open(person: Performer, edge: np.ndarray, heading: float) -> bool:
    """Whether one can stand just beyond this edge of a seat or a bed, and walk away."""
    floor, beyond = person.stage.floor, edge + np.outer([0.2, 0.32], direction(heading))
    return not floor.height(beyond).any() and floor.way_to(beyond[0]) is not None
