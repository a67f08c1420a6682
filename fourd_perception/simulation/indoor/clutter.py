"""Procedural clutter. Much of it has a person's size or softness, and is there to teach what a person is not."""

import numpy as np

from ..renderer import placed
from .mesh import Material, Mesh, direction, merge, random_finish
from .pieces import Piece
from .seating import star_base
from .shapes import blob, block, crumpled, cylinder, lathe, sheet, tube


def coat(rng: np.random.Generator, length: float | None = None) -> Mesh:
    """It hangs down from the origin, with sleeves and sometimes a hood."""
    length = length or rng.uniform(0.6, 1.25)
    width, thickness = rng.uniform([0.3, 0.1], [0.52, 0.28])
    finish, shoulders = random_finish(rng), rng.uniform(0.45, 1)
    radii = np.array([0, 0.3, shoulders, (1 + shoulders) / 2, 1, 1, rng.uniform(0.85, 1.2), 0]) / 2
    drops = -length * np.array([0, 0.02, 0.12, 0.3, 0.5, 0.75, 1, 0.98])
    parts = [lathe(radii, drops, (0, 0, 0), finish, 14).scaled(np.array([thickness, width, 1]))]
    for side in (-1, 1):
        x, y = rng.normal(0.02, 0.04), side * width / 2
        path = [(0, 0.8 * shoulders * y, -0.07), (x / 2, y, -0.3), (x, 1.05 * y, -min(0.7, 1.05 * length))]
        parts.append(tube(path, np.array([0.05, 0.06, 0.045]) * rng.uniform(0.7, 1.2), finish, 6))
    if rng.random() < 0.3:
        parts.append(blob((0.16, 0.22, 0.24), (0.04, 0, -0.06), finish))
    return crumpled(merge(parts), rng.uniform(0.008, 0.022), 0.3, rng)


def coat_stand(rng: np.random.Generator) -> Piece:
    height, finish = rng.uniform(1.55, 1.9), random_finish(rng)
    parts = star_base(0.25, height, finish, rng)
    for heading in rng.uniform(0, 2 * np.pi, rng.integers(1, 5)):
        parts.append(coat(rng).moved(placed((*0.1 * direction(heading), height - rng.uniform(0.05, 0.25)), heading)))
    if rng.random() < 0.3:
        parts.append(lathe((0.17, 0.1, 0.08, 0), (0, 0.01, 0.1, 0.12), (0, 0, height - 0.04), random_finish(rng)))
    return Piece(merge(parts))


def clothes_rail(rng: np.random.Generator) -> Piece:
    width, height = rng.uniform([0.6, 1.4], [1.5, 1.75])
    frame = random_finish(rng, Material.METAL)
    parts = [tube([(0, -width / 2, height), (0, width / 2, height)], 0.015, frame)]
    parts += [tube([(0, y, 0), (0, y, height)], 0.018, frame) for y in (-width / 2, width / 2)]
    for y in rng.uniform(-0.45, 0.45, rng.integers(1, 7)) * width:
        parts.append(coat(rng).moved(placed((0, y, height - 0.05), rng.normal(np.pi / 2, 0.4))))
    return Piece(merge(parts))


def plant(rng: np.random.Generator, height: float | None = None) -> Piece:
    height = height or rng.uniform(0.6, 2.0)
    pot, spread = height * rng.uniform(0.15, 0.3), min(0.5, height * rng.uniform(0.15, 0.4))
    green, radius = random_finish(rng, Material.MATTE), 0.05 + 0.3 * pot
    parts = [
        lathe((0.7 * radius, radius, 0), (0, pot, 0.9 * pot), (0, 0, 0), random_finish(rng)),
        tube([(0, 0, pot), (*rng.normal(0, 0.03, 2), 0.8 * height)], 0.015, green),
    ]
    crown = (height - pot) * rng.uniform(0.25, 0.5)
    extent, centre = np.array([spread, spread, crown]), np.array([0, 0, height - crown])
    if rng.random() < 0.25:
        parts.append(crumpled(blob(1.6 * extent, centre, green), 0.04, 0.25, rng))
    count = int(rng.integers(15, 200))
    leaf = rng.uniform(3, 6) * np.sqrt(spread * crown / count)
    middles = centre + extent * rng.normal(0, 0.5, (count, 1, 3)).clip(-1, 1)
    along, across = rng.normal(0, leaf / 3, (count, 1, 3)), rng.normal(0, leaf / 6, (count, 1, 3))
    corners = np.concatenate([middles - along, middles - across, middles + along, middles + across], 1)
    faces = 4 * np.arange(count)[:, None] + [0, 1, 2, 0, 2, 3]
    parts.append(Mesh.painted(corners.reshape(-1, 3), faces.reshape(-1, 3), green))
    return Piece(merge(parts))


def lamp(rng: np.random.Generator, height: float | None = None) -> Piece:
    height = height or rng.uniform(1.2, 1.9)
    finish, (radius, shade) = random_finish(rng), rng.uniform([0.08, 0.12], [0.13, 0.2]) * (0.7 + 0.6 * height)
    parts = [lathe((0.7 * radius, 0.015, 0.015), (0, 0.04, height - 0.05), (0, 0, 0), finish, 8)]
    if rng.random() < 0.3:
        parts.append(blob((2 * radius, 2 * radius, 2.2 * radius), (0, 0, height - radius), random_finish(rng)))
    else:
        radii = rng.permutation([radius, radius * rng.uniform(0.3, 1)])
        parts.append(lathe(radii, (height - shade, height), (0, 0, 0), random_finish(rng)))
    return Piece(merge(parts))


def fan(rng: np.random.Generator) -> Piece:
    height, radius = rng.uniform([0.8, 0.15], [1.35, 0.24])
    finish = random_finish(rng)
    stand = lathe((0.2, 0.02, 0.02), (0, 0.05, height), (0, 0, 0), finish)
    cage = blob((0.13, 2 * radius, 2 * radius), (0.08, 0, height), random_finish(rng, Material.METAL))
    return Piece(merge([stand, cage, blob((0.2, 0.12, 0.12), (-0.04, 0, height), finish)]))


def balloons(rng: np.random.Generator) -> Piece:
    parts = []
    for _ in range(rng.integers(1, 5)):
        size, centre = rng.uniform(0.2, 0.36), (*rng.normal(0, 0.13, 2), rng.uniform(1.1, 1.9))
        finish = random_finish(rng, Material.GLOSSY)
        parts += [blob((size, size, 1.2 * size), centre, finish), tube([(0, 0, 0), centre], 0.002, finish, 3)]
    return Piece(merge(parts))


def bag(rng: np.random.Generator) -> Piece:
    """A rucksack, a holdall, a suitcase or a sack."""
    size, finish = rng.uniform([0.15, 0.25, 0.22], [0.38, 0.6, 0.72]), random_finish(rng)
    body = blob(size, (0, 0, size[2] / 2), finish, rng.uniform(0.25, 0.9))
    parts = [crumpled(body, rng.uniform(0, 0.025), 0.3, rng)]
    if rng.random() < 0.5:
        parts.append(blob(size * 0.6, (0.4 * size[0], 0, 0.35 * size[2]), finish, 0.6))
    if size[2] > 0.55 and rng.random() < 0.5:
        parts += [tube([(-0.08, y, size[2]), (-0.08, y, 1.0)], 0.01, finish) for y in (-0.08, 0.08)]
    return Piece(merge(parts))


def cushion(rng: np.random.Generator) -> Piece:
    side, tilt = rng.uniform(0.35, 0.6), rng.choice([0, rng.uniform(0.8, 1.3)])
    pad = crumpled(blob((side, side, rng.uniform(0.1, 0.2)), (0, 0, 0), random_finish(rng), 0.65), 0.012, 0.3, rng)
    return Piece(pad.moved(placed((0, 0, 0.05 + 0.42 * side * np.sin(tilt)), pitch=tilt)))


def heap(rng: np.random.Generator, depth: float | None = None, width: float | None = None) -> Piece:
    """A heaped blanket or a pile of clothes, up to the size of somebody lying down."""
    depth, width = depth or rng.uniform(0.5, 1.9), width or rng.uniform(0.4, 0.9)
    u, v = np.meshgrid(np.linspace(-1, 1, 22), np.linspace(-1, 1, 14))
    height = np.zeros_like(u)
    for x, y, length, breadth, top in rng.uniform([-0.7, -0.5, 0.25, 0.35, 0.3], [0.7, 0.5, 0.8, 0.8, 1], (5, 5)):
        height = np.maximum(height, top * np.exp(-((((u - x) / length) ** 2 + ((v - y) / breadth) ** 2) ** 2)))
    height *= rng.uniform(0.2, 0.55) * width * np.sqrt((1 - u**4) * (1 - v**4))
    points = np.stack([u * depth / 2 * np.sqrt(1 - v**2 / 3), v * width / 2 * np.sqrt(1 - u**2 / 3), height], -1)
    return Piece(crumpled(sheet(points, random_finish(rng)), rng.uniform(0.01, 0.028), 0.28, rng))


def soft_bulk(rng: np.random.Generator) -> Piece:
    """A beanbag, an exercise ball, or a rolled carpet or mat."""
    finish, style = random_finish(rng), rng.integers(4)
    if style == 0:
        diameter = rng.uniform(0.2, 0.7)
        return Piece(blob(np.full(3, diameter), (0, 0, diameter / 2), finish))
    if style == 1:
        size = rng.uniform([0.6, 0.6, 0.4], [1.0, 1.0, 0.85])
        return Piece(crumpled(blob(size, (0, 0, 0.42 * size[2]), finish, sides=16), 0.045, 0.6, rng))
    radius, length = rng.uniform([0.07, 0.6], [0.19, 1.9])
    roll = cylinder(radius, length, (0, 0, 0), finish)
    return Piece(roll if style == 2 else roll.moved(placed((-length / 2, 0, radius), pitch=np.pi / 2)))


def boxes(rng: np.random.Generator) -> Piece:
    parts, height, size = [], 0.0, rng.uniform([0.3, 0.3, 0.2], [0.6, 0.7, 0.5])
    for _ in range(rng.integers(1, 5)):
        pose = placed((*rng.normal(0, 0.03, 2), height), rng.normal(0, 0.25))
        parts.append(block(size, (0, 0, 0), random_finish(rng)).moved(pose))
        height, size = height + size[2], size * rng.uniform(0.65, 1.05, 3)
    return Piece(merge(parts))


def vessel(rng: np.random.Generator, height: float | None = None) -> Piece:
    """A bin, a barrel, a gas cylinder or a tall vase; a bottle or a cup when it is small."""
    height = height or rng.uniform(0.28, 1.3)
    radii = min(0.28, height * rng.uniform(0.15, 0.5)) * rng.uniform([0.7, 0.9, 0.6, 0.25], 1)
    return Piece(lathe((*radii, 0), height * np.array([0, 0.35, 0.75, 1, 0.97]), (0, 0, 0), random_finish(rng), 8))


def small_thing(rng: np.random.Generator) -> Piece:
    """Whatever lies about on tables and floors."""
    chance = rng.random()
    if chance < 0.3:
        return vessel(rng, rng.uniform(0.08, 0.35))
    if chance < 0.38:
        return plant(rng, rng.uniform(0.25, 0.7))
    if chance < 0.45:
        return lamp(rng, rng.uniform(0.3, 0.6))
    size = rng.uniform([0.08, 0.08, 0.02], [0.32, 0.45, 0.3])
    if chance < 0.8:
        return Piece(block(size, (0, 0, 0), random_finish(rng)))
    return Piece(crumpled(blob(size, (0, 0, size[2] / 2), random_finish(rng), 0.7, sides=8), 0.015, 0.2, rng))


def curtain(width: float, bottom: float, top: float, rng: np.random.Generator) -> Mesh:
    """Pleated cloth in the plane x = 0."""
    pleat = rng.uniform(0.12, 0.3)
    y, z = np.meshgrid(np.linspace(-width / 2, width / 2, int(5 * width / pleat) + 3), np.linspace(bottom, top, 6))
    x = rng.uniform(0.02, 0.06) * np.sin(2 * np.pi * y / pleat + 2 * np.sin(5 * y + rng.uniform(0, 6)))
    tied = rng.choice([0, 0.6]) * (width < 0.8) * np.exp(-(((z - 1.0) / 0.6) ** 2))
    return crumpled(sheet(np.stack([x, y * (1 - tied), z], -1), random_finish(rng, Material.MATTE)), 0.015, 0.9, rng)
