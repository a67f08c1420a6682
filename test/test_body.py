"""The robot's own body is kept out of odometry, motion and people."""

import numpy as np
import pytest
import scenes
from helpers import posed
from scenes import PERSON, ROBOT, play

from fourd_perception import Perceiver
from fourd_perception.simulation import street, street_props
from fourd_perception.simulation.renderer import BOX, placed


@pytest.mark.parametrize("pose", [False, True])
@pytest.mark.parametrize("seed", [1, 2])
def test_an_arm_in_view_is_found_and_makes_no_action(people, seed, pose):
    frames = scenes.drive(seed, 2, speed=0.4, arm=True)
    results = play(people, frames, pose)
    assert {result.action for result in results} == {"idle"}
    assert (
        max(result.moving[frame.labels == ROBOT].mean() for frame, result in zip(frames, results, strict=True)) < 0.02
    )
    assert scenes.position_errors(frames, results)[-1] < 0.1 * 0.8
    assert results[-1].valid[frames[-1].labels == ROBOT].mean() < 0.03
    assert results[-1].valid[frames[-1].labels == 1].mean() > 0.97


def test_it_is_remembered_across_streams_and_forgotten_once_it_has_gone(people):
    with_arm, without = (scenes.drive(1, 1.6, speed=0.4, arm=arm) for arm in (True, False))
    play(people, with_arm)
    people.flush()
    assert people.step(with_arm[0].points, 0).valid[with_arm[0].labels == ROBOT].mean() < 0.03
    for frame in without[1:6]:
        people.step(frame.points, frame.stamp_ns)
    assert people.step(with_arm[6].points, with_arm[6].stamp_ns).valid[with_arm[6].labels == ROBOT].all()


def test_a_parked_robot_takes_nothing_near_it_for_its_body(people):
    frames = scenes.drive(1, 1.5, arm=True, walkers=2)
    assert play(people, frames)[-1].valid[frames[-1].labels == ROBOT].all()


def test_a_box_leaves_the_body_out_from_the_first_cloud():
    perceiver = Perceiver.load("people", "cpu", body_box=[0, 0.2, -0.15, 0.35, 0.2, 0.85])
    frame = scenes.drive(1, 0.1, arm=True)[0]
    result = perceiver.step(frame.points, 0)
    assert not result.valid[frame.labels == ROBOT].any()
    assert result.valid[frame.labels == 1].all()


def test_a_lidar_finds_a_mast_but_not_the_floor_a_wall_or_a_follower(lidar):
    rng, rays = np.random.default_rng(0), scenes.spinning(-25, 15, 32, 900)
    wall = street.Body([street_props.part(BOX, (30, 0.1, 1), street_props.STRUCTURE, (0, 1, 1))])
    mast = street.Body([street_props.part(BOX, (0.1, 0.15, 0.5), street_props.POLE + 1, (-0.8, 0, 0.7))], speed=1.0)
    walker, frames = street_props.walker(rng), []
    for index in range(20):
        time = index / 10
        follower = street.Body(walker, placed((1.4 + time + 0.04 * np.sin(11 * time), -0.4, 0)))
        frames.append(
            street.scan(rays, posed(time, 0, 0.6), [*scenes.still_street(1), wall, mast, follower], time, rng)
        )
    valid, labels = play(lidar, frames)[-1].valid, frames[-1].labels
    assert valid[labels == street_props.POLE + 1].mean() < 0.05
    assert min(valid[labels == label].mean() for label in (street_props.GROUND, street_props.STRUCTURE, PERSON)) > 0.99
