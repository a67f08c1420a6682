"""What people carry, push, pick up and lie under. None of it is part of them."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d, maximum_filter

from ..humans import ACTIONS, POSTURES
from ..humans.labels import runs
from ..humans.skeleton import FINGERTIP, NECK, PELVIS, RIGHT, WRIST
from ..renderer import placed
from . import clutter, furniture
from .actors import Actor, Person, rigid_actor
from .affordances import height_map
from .catalogue import Catalogue
from .mesh import Material, heading_of, merge, random_finish
from .performer import PUSHED_AHEAD
from .shapes import blob, box, crumpled, sheet, tube


def carried_thing(person: Person, load: str, catalogue: Catalogue) -> Actor:
    """What goes with one of `humans.CARRIES`. Things for one hand are in the right."""
    rng, joints = catalogue.rng, person.joints
    headings = gaussian_filter1d(person.headings, 5, mode="nearest")
    palms = (joints[:, WRIST] + joints[:, FINGERTIP]) / 2
    held_at = palms[:, RIGHT] if load in ("bag", "cup") else palms.mean(1)
    if load == "push":
        piece = catalogue.make(rng.choice(["trolley", "trolley", "office_chair", "wheelchair"]))
        mesh = piece.mesh.moved(placed((PUSHED_AHEAD - 0.35 - piece.mesh.bounds()[0, 0], 0, 0)))
        held_at = gaussian_filter1d(joints[:, PELVIS], 5, axis=0, mode="nearest") * [1, 1, 0]
    elif load == "box":
        size = rng.uniform([0.22, 0.28, 0.12], [0.42, 0.4, 0.45]) * person.body.scale
        mesh = box(size, (size[0] / 2 - 0.16, 0, size[2] / 2 - 0.08), random_finish(rng))
    elif load == "tray":
        mesh = furniture.laptop(rng).mesh.moved(placed((0, 0, 0.02), np.pi))
    elif load == "cup":
        mesh = clutter.vessel(rng, rng.uniform(0.09, 0.22)).mesh.moved(placed((0, 0.03, -0.05)))
    else:
        size, finish = rng.uniform([0.25, 0.08, 0.2], [0.5, 0.2, 0.42]) * person.body.scale, random_finish(rng)
        sack = crumpled(blob(size, (0, -0.04, -0.1 - size[2] / 2), finish, rng.uniform(0.2, 0.8)), 0.01, 0.3, rng)
        mesh = merge([sack, tube([(0, 0, 0), (0, -0.04, -0.12)], 0.012, finish)])
    return rigid_actor(mesh, np.column_stack([held_at, headings]))


def picked_things(person: Person, rng: np.random.Generator) -> list[Actor]:
    """Small things that lie where the hand comes lowest. Each stays in the hand until the next stoop puts it down."""
    tips = person.joints[:, FINGERTIP]
    stoops = [
        np.add(np.unravel_index(tips[start:end, :, 2].argmin(), (end - start, 2)), (start, 0))
        for start, end in runs(person.motion.actions == ACTIONS.index("pick_up"))
    ]
    stoops = [(frame, side) for frame, side in stoops if tips[frame, side, 2] < 0.2]
    things = []
    for (grasped, side), (released, _) in zip(stoops[::2], [*stoops[1::2], (len(tips), 0)], strict=False):
        frames, size = np.arange(len(tips)).clip(grasped, released), rng.uniform(0.06, 0.2, 3)
        mesh = blob(size, (0, 0, -0.03), random_finish(rng), rng.uniform(0.2, 1), sides=8)
        things.append(rigid_actor(mesh, np.column_stack([tips[frames, side], person.headings[frames]])))
    return things


def blanket(person: Person, rng: np.random.Generator) -> Actor | None:
    """Over somebody who stays in bed, up to the waist or the shoulders. It is neither them nor the room: unlabelled."""
    motion = person.motion
    if not (motion.support and motion.supported.all() and (motion.postures == POSTURES.index("lying")).all()):
        return None
    hips, neck = person.joints[0, [PELVIS, NECK]]
    pose = placed((*hips[:2], 0), float(heading_of(hips - neck)))
    xs, ys, heights = height_map(person.mesh.moved(np.linalg.inv(pose)))
    margin, step = 4, xs[1] - xs[0]
    heights = np.pad(np.maximum(heights, motion.support.height), margin, constant_values=motion.support.height)
    heights = gaussian_filter(maximum_filter(heights, 5), rng.uniform(1, 2.2)) + 0.025
    x, y = (axis[0] + step * (np.arange(len(axis) + 2 * margin) - margin) for axis in (xs, ys))
    points = np.stack([*np.meshgrid(x, y, indexing="ij"), heights], -1)[x > -rng.uniform(0.05, 0.45)][::2, ::2]
    mesh = crumpled(sheet(points, random_finish(rng, Material.MATTE)), 0.008, 0.3, rng).moved(pose)
    return Actor(replace(mesh, labels=np.zeros_like(mesh.labels)), lambda _: mesh.vertices)
