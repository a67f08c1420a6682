"""Random people: a bare figure, procedural or from `anny`, and then its clothes."""

from numpy.random import Generator

from ..body import Body
from .clothes import dress
from .figure import procedural_figure


def random_body(rng: Generator, shapes: None = None) -> Body:
    """A dressed person of any age and build."""
    return dress(procedural_figure(rng), rng).bound()
