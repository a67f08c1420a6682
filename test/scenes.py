"""Simulated sensors on simulated robots, for the tests of mounts and odometry."""

import numpy as np
from helpers import posed

from fourd_perception.simulation import room, street, street_props
from fourd_perception.simulation.camera import Camera, looking_at
from fourd_perception.simulation.renderer import BOX, CYLINDER, Solid, placed
from fourd_perception.types import Frame

ROBOT, PERSON = 2, street_props.PERSON  # labels, beside the room's background
ARM = [
    Solid(BOX, (0.25, 0.06, 0.06), ROBOT, np.ones(3), placed((0.5, -0.1, -0.2))),
    Solid(CYLINDER, (0.05, 0.05, 0.2), ROBOT, np.ones(3), placed((0.75, -0.1, -0.1))),
]


def lidar_rays(elevations_deg, azimuths):
    elevation, azimuth = np.radians(elevations_deg), azimuths
    rays = np.stack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], -1)
    return rays.reshape(-1, 3)


def spinning(low_deg, high_deg, beams, columns, first=-np.pi, last=np.pi):
    return lidar_rays(*np.meshgrid(np.linspace(low_deg, high_deg, beams), np.linspace(first, last, columns, False)))


def scattered(low_deg, high_deg, count, rng):
    """As a Livox's or a dome's rays, which never repeat."""
    return lidar_rays(rng.uniform(low_deg, high_deg, count), rng.uniform(-np.pi, np.pi, count))


def still_street(seed):
    """With nothing moving, and nothing in the sensor's lane."""
    bodies = street._street(np.random.default_rng(seed), -60, 90, 0)
    return [body for body in bodies if not body.speed and (abs(body.pose[1, 3]) > 0.01 or len(body.solids) == 1)]


def hall(seed):
    return [body for body in street._hall(np.random.default_rng(seed)) if not body.speed]


def scans(bodies, rays, poses, rate_hz=10):
    """`rays` gives each scan's, from its number."""
    rng = np.random.default_rng(0)
    return [street.scan(rays(i), pose, bodies, i / rate_hz, rng) for i, pose in enumerate(poses)]


def drive(seed, seconds, speed=0.0, spin=0.0, arm=False, walkers=0, rate_hz=15, start=None):
    """A robot's level camera, a metre up in a closed room. It starts to turn after its first few frames."""
    rng = np.random.default_rng(seed)
    furniture = [*room.furnish(rng), Solid(BOX, (0.1, 15, 3), room.BACKGROUND, np.ones(3), placed((-5, 0, 1)))]
    camera, mount = Camera(160, 120, rng), looking_at(np.zeros(3), np.array([1.0, 0, 0]), 0)
    people = [(street_props.walker(rng), rng.uniform(-1.2, 0), rng.uniform(0, 6)) for _ in range(walkers)]
    frames = []
    for index in range(round(seconds * rate_hz)):
        time = index / rate_hz
        base = placed((speed * time - 2.5, 0, 1), spin * max(0, time - 0.3)) @ (posed() if start is None else start)
        things = [(solid, solid.pose) for solid in furniture] + [(solid, base @ solid.pose) for solid in ARM * arm]
        for solids, x, phase in people:
            things += [(solid, placed((x, 1.5 * np.sin(0.7 * time + phase), 0)) @ solid.pose) for solid in solids]
        poses = np.array([pose for _, pose in things])
        frames.append(camera.capture(base @ mount, [solid for solid, _ in things], poses, poses, round(time * 1e9)))
    return frames


def remounted(frame, rpy):
    """The frame as a sensor that is turned by these degrees, about its own x, y and z, would give it."""
    mount = posed(rpy=rpy)
    points = (frame.points[:, :3] @ mount[:3, :3]).astype("f4")
    return Frame(points, frame.stamp_ns, frame.pose @ mount, frame.action, frame.labels)


def play(perceiver, frames, pose=False, up=False):
    """The results, with the true poses or the true up given if asked. The frames' world has z up."""
    perceiver.reset()
    return [
        perceiver.step(frame.points, frame.stamp_ns, frame.pose if pose else None, up=frame.pose[2, :3] if up else None)
        for frame in frames
    ]


def position_errors(frames, results):
    true = np.linalg.inv(frames[0].pose) @ np.array([frame.pose for frame in frames])
    return np.linalg.norm(true[:, :3, 3] - [result.pose[:3, 3] for result in results], axis=1)


def segments(perceiver, results):
    return [segment for result in results for segment in result.segments] + perceiver.flush()
