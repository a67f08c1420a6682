"""Colours for classes that come with none."""

import colorsys
from collections.abc import Sequence


def distinct_colours(names: Sequence[str]) -> dict[str, str]:
    """A colour for each class, as #rrggbb."""
    hues = (colorsys.hls_to_rgb(index * 0.381 % 1, (0.62, 0.74, 0.52)[index % 3], 0.65) for index in range(len(names)))
    return {name: "#" + bytes(round(255 * part) for part in hue).hex() for name, hue in zip(names, hues, strict=True)}
