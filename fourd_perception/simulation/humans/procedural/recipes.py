"""The table of every kind of procedural clip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..labels import STAND_UP
from ..motion import Motion
from . import exercises, falls, gait, gestures, idle, transitions


@dataclass(frozen=True)
class Recipe:
    """A kind of clip. `make` takes a random generator and, if the clip has a support, its canonical height."""

    name: str  # "action/style"
    make: Callable[..., Motion]
    start: str = "standing"
    end: str = "standing"
    support: str | None = None
    weight: float = 1.0


_SEATED_STYLES = {"upright": 3, "slouched": 2, "forward": 1, "desk": 2, "legs_crossed": 2}
_LYING_STYLES = {"supine": 2, "prone": 1, "side": 1, "curled": 1}
_EXERCISES = (
    *("kick", "throw", "swing", "punch", "squats", "jump", "stretch"),
    *("arm_circles", "groom", "gesticulate", "dance", "stumble"),
)

RECIPES = (
    Recipe("walk/forward", gait.walk, weight=8),
    Recipe("walk/shuffle", gait.shuffle),
    Recipe("run/forward", gait.run, weight=2),
    Recipe("run/on_the_spot", gait.jog_on_the_spot),
    Recipe("sit_down/seat", transitions.sit_down, end="sitting", support="seat", weight=3),
    Recipe("sit_down/dropping", transitions.drop_into_seat, end="sitting", support="seat"),
    Recipe("sit_down/floor", transitions.sit_on_floor, end="sitting"),
    Recipe("stand_up/seat", transitions.rise_from_seat, start="sitting", support="seat", weight=4),
    Recipe("stand_up/bed", partial(transitions.lie_on_bed, action=STAND_UP), start="lying", support="bed"),
    Recipe("stand_up/floor", partial(transitions.sit_on_floor, action=STAND_UP), start="sitting"),
    Recipe("stand_up/crouch", partial(transitions.crouch, action=STAND_UP), start="crouching"),
    Recipe("stand_up/lying", partial(transitions.lie_on_floor, action=STAND_UP), start="lying", weight=2),
    Recipe("lie_down/floor", transitions.lie_on_floor, end="lying"),
    Recipe("lie_down/back", transitions.lie_back, "sitting", "lying", weight=0.2),
    Recipe("lie_down/bed", transitions.lie_on_bed, end="lying", support="bed"),
    Recipe("pick_up/floor", gestures.pick_up),
    Recipe("reach/standing", gestures.reach),
    Recipe("wave/standing", gestures.wave),
    Recipe("clap/standing", gestures.clap),
    Recipe("fall/keyframed", falls.fall, end="lying"),
    *(Recipe(f"other/{name}", getattr(exercises, name)) for name in _EXERCISES),
    Recipe("other/turn", gait.turn),
    Recipe("other/crouch", transitions.crouch, end="crouching", weight=2),
    Recipe("other/tie_shoe", exercises.tie_shoe, end="crouching"),
    Recipe("other/crawl", exercises.crawl, "crouching", "crouching"),
    *(Recipe("other/stir", transitions.stir, "lying", "lying", support, 0.5) for support in (None, "bed")),
    Recipe("idle/standing", idle.stand, weight=8),
    Recipe("idle/leaning", idle.lean),
    Recipe("idle/floor", idle.sit_on_floor, "sitting", "sitting", weight=2),
    Recipe("idle/crouching", idle.crouch, "crouching", "crouching", weight=2),
    *(
        Recipe(f"idle/{style}", partial(idle.sit, style=style), "sitting", "sitting", "seat", weight)
        for style, weight in _SEATED_STYLES.items()
    ),
    *(
        Recipe(f"idle/{style}", partial(idle.lie, style=style), "lying", "lying", support, weight / 2)
        for style, weight in _LYING_STYLES.items()
        for support in (None, "bed")
    ),
)
