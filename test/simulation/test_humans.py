"""Simulated people without any data: bodies, procedural motion, and editing it."""

import numpy as np
import pytest

from fourd_perception.simulation import humans
from fourd_perception.simulation.humans import ACTIONS, PARTS, POSTURES, MotionLibrary, labels, rotations
from fourd_perception.simulation.humans import skeleton as sk
from fourd_perception.simulation.humans.procedural.recipes import RECIPES

LIBRARY = MotionLibrary()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def largest_step(motion):
    return np.linalg.norm(np.diff(motion.joints(), axis=0), axis=-1).max()


def test_quaternions_round_trip_even_at_half_a_turn(rng):
    rotvecs = rotations.unit(rng.normal(size=(50, 3))) * np.linspace(0, np.pi, 50)[:, None]
    matrices = rotations.from_rotvec(rotvecs)
    assert np.allclose(rotations.from_quaternion(rotations.to_quaternion(matrices)), matrices)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: f"{recipe.name}-{recipe.support}")
def test_a_recipe_does_what_it_says(recipe, rng):
    action, style = recipe.name.split("/")
    for _ in range(4):
        motion = LIBRARY.sample(rng, action, style=style, support=recipe.support or "floor")
        assert (POSTURES[motion.postures[0]], POSTURES[motion.postures[-1]]) == (recipe.start, recipe.end)
        assert (motion.actions == ACTIONS.index(action)).mean() > 0.25
        assert motion.onsets.any() == (action not in ("other", "idle"))
        assert motion.joints()[..., 2].min() > -0.12
        assert largest_step(motion) < 0.5


def test_a_planted_foot_does_not_slide(rng):
    for _ in range(5):
        toes = LIBRARY.sample(rng, "walk", style="forward").joints()[:, sk.TOE]
        slower_foot = np.linalg.norm(np.diff(toes[..., :2], axis=0), axis=-1).min(1) * sk.RATE
        assert np.quantile(slower_foot, 0.8) < 0.1


def test_splits_differ_and_seeds_repeat():
    clips = [
        MotionLibrary(split=split).sample(np.random.default_rng(1), "wave") for split in ("train", "train", "test")
    ]
    assert np.array_equal(clips[0].rotations, clips[1].rotations)
    assert not np.array_equal(clips[0].rotations[0], clips[2].rotations[0])


def test_mirroring_swaps_the_sides(rng):
    motion = LIBRARY.sample(rng, "reach")
    assert np.allclose(motion.mirrored().joints()[:, sk.OPPOSITE] * (1, -1, 1), motion.joints(), atol=1e-5)


@pytest.mark.parametrize("speed", [0.6, 1.7])
def test_retiming_keeps_each_onset_once(speed, rng):
    motion = LIBRARY.sample(rng, "pick_up")
    retimed = motion.retimed(speed)
    assert retimed.seconds == pytest.approx(motion.seconds / speed, abs=0.1)
    assert retimed.onsets.sum() == 1
    assert retimed.actions[retimed.onsets] == labels.PICK_UP


def test_a_day_joins_without_jumps_and_stays_on_its_chair(rng):
    day = LIBRARY.sample(rng, "sit_down", support="seat", height=0.44, scale=0.9).supported_at((2, 3), 1.0)
    for action in ("idle", "wave", "idle", "clap", "stand_up", "walk", "fall", "idle", "stand_up"):
        clip = LIBRARY.sample(rng, action, after=day)
        joined = humans.join(day, clip)
        assert len(joined) == len(day) + len(clip)
        assert largest_step(joined[len(day) - 1 : len(day) + 2]) < 0.04
        day = joined
    begun = [ACTIONS[action] for action in day.actions[day.onsets]]
    assert begun == ["sit_down", "wave", "clap", "stand_up", "walk", "fall", "stand_up"]
    clapping = day.actions == labels.CLAP
    assert (day.postures[clapping] == labels.SITTING).all()
    assert np.abs(day.root[clapping] - (2, 3, 0.44 + 0.9 * sk.SEAT_TO_HIP)).max() < 0.04


def test_a_walk_follows_its_path_and_faces_along_it(rng):
    walk = LIBRARY.travel(rng, [(1, 1), (1, 4), (-2, 4)], scale=0.8)
    assert np.allclose(walk.root[[0, -1], :2], [(1, 1), (-2, 4)], atol=0.12)
    assert np.allclose(walk.headings[[0, -1]], (np.pi / 2, np.pi), atol=0.25)


def test_a_wave_on_a_walk_leaves_the_legs_alone(rng):
    walk, wave = LIBRARY.travel(rng, [(0, 0), (14, 0)]), LIBRARY.sample(rng, "wave")
    both = humans.layer(walk, wave, 30)
    assert np.allclose(both.joints()[:, sk.ANKLE], walk.joints()[:, sk.ANKLE])
    assert both.joints()[:, sk.FINGERTIP, 2].max() > 1.25
    assert both.actions[both.onsets].tolist() == [labels.WALK, labels.WAVE, labels.WALK]


def test_carrying_holds_the_hands_in_front(rng):
    walk = LIBRARY.travel(rng, [(0, 0), (5, 0)])
    joints = humans.carrying(walk, rng, "box").joints()[20:-20]
    assert (joints[:, sk.WRIST, 0] - joints[:, [sk.PELVIS], 0]).min() > 0.15


def test_a_small_child_on_a_high_chair_dangles_its_feet(rng):
    motion = LIBRARY.sample(rng, "idle", style="upright", height=0.48, scale=0.6)
    assert motion.supported.all()
    assert motion.joints()[:, sk.ANKLE, 2].min() > 0.15


def test_bodies_stand_on_the_floor_with_their_parts_in_order(rng):
    motion = LIBRARY.sample(rng, "walk", style="forward")
    for _ in range(20):
        body = humans.random_body(rng)
        vertices, joints = body.pose(motion, 0.5)
        levels = {part: vertices[body.faces[body.parts == index], 2].mean() for index, part in enumerate(PARTS)}
        assert levels["head"] > levels["torso"] > levels["leg"] > levels["foot"]
        assert vertices[:, 2].min() < 0.03
        assert vertices[:, 2].max() == pytest.approx(body.height, abs=0.2)
        assert joints.shape == (len(humans.JOINTS), 3)
        assert len(vertices) <= 2500


def test_bad_requests_say_what_is_wrong(rng):
    with pytest.raises(ValueError, match="no such action"):
        LIBRARY.sample(rng, "fly")
    with pytest.raises(LookupError, match="no clip"):
        LIBRARY.sample(rng, "walk", start="lying")
    with pytest.raises(ValueError, match="split"):
        MotionLibrary(split="dev")
    with pytest.raises(ValueError, match="path"):
        LIBRARY.travel(rng, [(1, 1), (1, 1)])
