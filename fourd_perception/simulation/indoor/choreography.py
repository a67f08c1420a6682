"""Plans what everybody does: whoever runs out of plans first chooses their next activity, until the episode ends."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..humans import ACTIONS, RATE, Body, Motion, hold, join
from . import errands
from .activities import carry_on, go_to_bed, on_the_floor, stand_near_seat, take_seat
from .performer import Performer, Stage
from .settings import Role

Activity = Callable[[Performer], Motion | None]
Menu = dict[str, float]  # The odds of trying each. Those that seldom find room, such as going to bed, have more.

ACTIVITIES: dict[str, Activity] = {
    "walk": errands.stroll,
    "run": partial(errands.stroll, action="run"),
    "jog": partial(on_the_floor, action="run", style="on_the_spot"),
    "shuffle": partial(on_the_floor, action="walk", style="shuffle"),
    "accompany": errands.accompany,
    "pass_out_of_view": errands.pass_out_of_view,
    "join_group": errands.join_group,
    "approach_camera": errands.approach_camera,
    "stand_by": errands.stand_by,
    "sit_down": take_seat,
    "sit_on_floor": partial(on_the_floor, action="sit_down"),
    "lie_down": partial(on_the_floor, action="lie_down"),
    "go_to_bed": go_to_bed,
    **{name: partial(on_the_floor, action=name) for name in ("pick_up", "reach", "wave", "clap", "fall", "other")},
    # Only to begin with:
    "sitting": partial(take_seat, seated=True),
    "in_bed": partial(go_to_bed, lying=True),
    "sitting_on_floor": partial(on_the_floor, action="idle", start="sitting", seconds=1.5),
    **{
        name: partial(on_the_floor, action="idle", start=name, seconds=1.5)
        for name in ("standing", "crouching", "lying")
    },
}
AT_REST: Menu = {
    "standing": 1.5, "stand_by": 2.5, "join_group": 3, "approach_camera": 1.5, "sitting": 12, "in_bed": 24,
    "lying": 0.8, "crouching": 0.5, "sitting_on_floor": 0.5,
}  # fmt: skip
ON_FOOT: Menu = {"walk": 5, "pass_out_of_view": 1.5, "join_group": 1, "approach_camera": 0.7, "run": 0.9}
BUSY: Menu = {
    "walk": 1.0, "run": 4.5, "jog": 0.4, "shuffle": 0.3, "pass_out_of_view": 0.2, "join_group": 0.6, "sit_down": 14,
    "sit_on_floor": 0.7, "lie_down": 2.8, "go_to_bed": 24, "pick_up": 3.4, "reach": 2.4, "wave": 0.8, "clap": 1.4,
    "fall": 11, "other": 1.5, "stand_by": 0.5, "approach_camera": 0.7,
}  # fmt: skip
# For those who are not on their feet, the odds of each action.
FROM_POSTURE: dict[str, Menu] = {
    "sitting": {
        "stand_up": 3,
        "wave": 1,
        "clap": 1,
        "reach": 1,
        "other": 1,
        "pick_up": 0.3,
        "fall": 0.2,
        "lie_down": 0.3,
    },
    "crouching": {"stand_up": 4, "other": 1, "wave": 0.2, "reach": 0.3, "lie_down": 0.3},
    "lying": {"stand_up": 3, "wave": 0.3, "other": 0.3},
}
LOADS: Menu = {"box": 3, "bag": 3, "cup": 2, "tray": 2, "push": 3}
TRIES = 8
LONGEST_DELAY_S = 5.0  # before a scripted action begins


class NoRoomError(Exception):
    """A scripted cast cannot play its parts on this stage."""


def improvise(stage: Stage, bodies: Sequence[Body]) -> list[Performer]:
    """A random cast. Somebody for whom there is no place is left out."""
    rng, cast = stage.rng, []
    # Some rooms are quiet and some are thoroughfares.
    odds = rng.dirichlet([0.25, 1.4, 2.8])
    for body in bodies:
        manner = rng.choice(["still", "on_foot", "busy"], p=odds)
        load = _draw(LOADS, rng) if manner == "on_foot" and rng.random() < 0.45 else None
        person = Performer(stage, body, load)
        opening = {
            "still": AT_REST,
            "on_foot": {**ON_FOOT, "accompany": 4, "pass_out_of_view": 3},
            "busy": {**BUSY, **{name: 0.55 * odds for name, odds in AT_REST.items()}},
        }[manner]
        if any(_attempt(person, ACTIVITIES[_draw(opening, rng)], opening=True) for _ in range(4 * TRIES)):
            asleep = person.posture == "lying" and person.motion and person.motion.support and rng.random() < 0.6
            cast.append((person, "still" if asleep else manner))
    while waiting := [(person, manner) for person, manner in cast if person.frame < stage.traffic.frames]:
        _improvise_next(*min(waiting, key=lambda entry: entry[0].frame))
    return [person for person, _ in cast]


def _improvise_next(person: Performer, manner: str) -> None:
    rng, posture = person.stage.rng, person.posture
    assert person.motion
    if manner == "still":
        _rest(person, rng.uniform(3, 8))
        return
    if rng.random() < (0.15 if posture == "standing" else 0.4):
        _rest(person, min(0.3 + rng.exponential(0.8 if posture == "standing" else 1.5), 8))
    for _ in range(2 if posture == "lying" else TRIES):  # What does not fit where they lie seldom fits on a later try.
        if person.frame >= person.stage.traffic.frames:
            return
        if person.posture in FROM_POSTURE:
            activity: Activity = partial(carry_on, action=_draw(FROM_POSTURE[person.posture], rng))
        elif person.load:
            activity = ACTIVITIES[_draw({"walk": 5, "pass_out_of_view": 1, "join_group": 1}, rng)]
        else:
            activity = ACTIVITIES[_draw(ON_FOOT if manner == "on_foot" else BUSY, rng)]
        if _attempt(person, activity):
            return
    _rest(person, rng.uniform(0.5, 1.5))


def follow_script(stage: Stage, bodies: Sequence[Body], roles: Sequence[Role]) -> list[Performer]:
    """Everybody does their role's actions in order, and then rests or begins again."""
    cast = {Performer(stage, body): role for body, role in zip(bodies, roles, strict=True)}
    to_do = {person: list(role.actions) for person, role in cast.items()}
    repeating = set()  # They have played their part, so a repeat that finds no room is only left out.
    for person, role in sorted(cast.items(), key=lambda entry: "sit_down" not in entry[1].actions):  # Seats are scarce.
        will_sit = role.posture == "standing" and "sit_down" in role.actions
        if not any(_attempt(person, stand_near_seat if will_sit else ACTIVITIES[role.posture]) for _ in range(TRIES)):
            raise NoRoomError(f"no place to begin {role.posture}" + " near a seat" * will_sit)
        if role.wait_s > person.frame / RATE:
            _rest(person, role.wait_s - person.frame / RATE)
    while waiting := [person for person in cast if person.frame < stage.traffic.frames]:
        person = min(waiting, key=lambda person: person.frame)
        if not to_do[person] and cast[person].repeats:
            to_do[person] = list(cast[person].actions)
            repeating.add(person)
        action = to_do[person].pop(0) if to_do[person] else "idle"
        if action != "idle":
            standing = person.posture == "standing" and action in ACTIVITIES
            activity = ACTIVITIES[action] if standing else partial(carry_on, action=action)
            done = any(_attempt(person, partial(_promptly, activity, action)) for _ in range(2 * TRIES))
            if not done and person not in repeating:
                raise NoRoomError(f"no way to {action} while {person.posture}")
        _rest(person, 2.0 if action == "idle" else 0.5)
    return list(cast)


def _promptly(activity: Activity, action: str, person: Performer) -> Motion | None:
    """The activity's plan, unless a long way there would put off the action itself."""
    plan = activity(person)
    soon = slice(person.frame, person.frame + round(LONGEST_DELAY_S * RATE))
    return plan if plan and ACTIONS.index(action) in plan.actions[soon] else None


def _attempt(person: Performer, activity: Activity, opening: bool = False) -> bool:
    try:
        plan = activity(person)
    except LookupError as error:
        if type(error) is not LookupError:  # The library's way to say that it has no such clip; not an IndexError.
            raise
        return False
    if plan is None or len(plan) <= person.frame:
        return False
    return person.commit(_entered_at_random(plan, person.stage.rng) if opening else plan)


def _entered_at_random(plan: Motion, rng: np.random.Generator) -> Motion:
    """A camera is switched on at no particular moment: in the middle of an action, or a little before it."""
    on_the_move = np.linalg.norm(plan.root[-1, :2] - plan.root[0, :2]) > 1.5
    if rng.random() < (0.8 if on_the_move else 0.3):
        return plan[rng.integers(min(len(plan) // 2 + 1, int(1.5 * RATE))) :]
    return join(hold(plan[:1], rng.uniform(0.1, 1.2), rng), plan, align=False)


def _rest(person: Performer, seconds: float) -> None:
    """Stay idle, in a new pose if there is room for it."""
    stage, motion = person.stage, person.motion
    assert motion
    clip = stage.library.sample(stage.rng, "idle", after=motion, seconds=seconds)
    at_a_table = motion.supported[-1] and stage.floor.height(clip[-1:].joints()[0, :, :2]).all()
    strays = np.linalg.norm(clip.root[:, :2] - motion.root[-1, :2], axis=1).max() > 0.12
    person.wait(hold(motion, seconds, stage.rng) if at_a_table or strays else clip)


def _draw(menu: Menu, rng: np.random.Generator) -> str:
    odds = np.array(list(menu.values()), float)
    return list(menu)[rng.choice(len(odds), p=odds / odds.sum())]
