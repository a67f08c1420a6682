"""Random people: a bare figure, procedural or from `anny`, and then its clothes."""

from numpy.random import Generator

from ..body import Body
from .anny_shapes import AnnyShapes
from .clothes import dress
from .figure import procedural_figure

ANNY_SHARE = 0.85


def random_body(rng: Generator, shapes: AnnyShapes | None = None) -> Body:
    """A dressed person of any age and build. With `shapes`, most are anny's; without, all are procedural."""
    figure = shapes.figure(rng) if shapes and rng.random() < ANNY_SHARE else procedural_figure(rng)
    return dress(figure, rng).bound()
