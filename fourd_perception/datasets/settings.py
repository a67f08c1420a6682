"""The `data` section of a recipe."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from ..settings import Settings


class DataSettings(Settings):
    """Which data set to read, and how. Each uses only the keys that are about it."""

    name: Literal["msr_action3d", "tabletop_simulator", "semantickitti", "streets", "hoi4d", "indoor", "bags"]
    # MSR-Action3D's subjects, or SemanticKITTI's sequences. The default is the data set's usual split.
    train: tuple[NonNegativeInt, ...] | None = None
    test: tuple[NonNegativeInt, ...] | None = None
    rooms: NonNegativeInt = 0  # how many times each MSR clip is also placed in a room
    test_rooms: NonNegativeInt = 0  # how many unseen rooms each test stream is played in; with 0, as it is
    backgrounds: str | None = None  # a 7-Scenes folder, whose first 50 frames serve as rooms too
    classes: Literal[6, 25] = 25  # of SemanticKITTI
    poses: bool = True  # whether its poses are given to the step
    beam_step: PositiveInt = 1  # keep every such beam of its scans
    remixes: NonNegativeInt = 0  # of each SemanticKITTI sequence, in `streets`
    # The simulator's episodes.
    episodes: PositiveInt = 500
    unusual_episodes: NonNegativeInt = 0  # short ones besides, with bare tables and other viewpoints
    test_episodes: PositiveInt = 40
    # Of `indoor`:
    first_episode: NonNegativeInt = 0  # so that a later stage can train on other ones
    per_track: bool = False  # each person's own points, for their actions, in place of whole scenes
    permissive: bool = False  # only the motion and furniture whose terms allow commercial use
    validation: bool = False  # score on the actors that are kept for choosing settings, in place of the test's
    people: NonNegativeInt | None = None  # in each test episode; by default, from none to eight
    # HOI4D's videos played forwards, then backwards, and so on, and what each action becomes when reversed.
    passes: PositiveInt = 1
    reversed_actions: dict[NonNegativeInt, NonNegativeInt] = Field(default_factory=dict)

    views: PositiveInt = 1  # samples cached for each frame, each with its own noise and density
    range_m: tuple[PositiveFloat, PositiveFloat] = (0.2, 8.0)
