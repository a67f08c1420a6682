"""The `extrinsics` file: a YAML list of `{parent: base_link, child: lidar, xyz: [...], rpy: [...]}`."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..system.files import read_text, read_yaml
from .frame_names import is_base

KEYS = ("parent", "child", "xyz", "rpy")
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
RADIANS = {"rad": 1.0, "deg": math.pi / 180, "°": math.pi / 180}
LONGEST_MOUNT_M = 30.0  # from a robot's base
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z°]*)")


class Mount(NamedTuple):
    """One fixed transform: the child frame's pose in its parent."""

    parent: str
    child: str
    xyz: list[float]  # metres
    rpy: list[float]  # radians


def read_mounts(path: Path) -> list[Mount]:
    """A file's transforms. Bare numbers are metres and radians; any that look like mm or degrees are refused."""
    entries = read_yaml(path)
    _refuse_repeated_keys(path)
    mounts: dict[str, Mount] = {}
    for number, entry in enumerate(entries if isinstance(entries, list) else [entries], 1):
        try:
            mount = _mount(entry)
            _check_place(mount, mounts)
        except ValueError as error:
            raise ValueError(f"{path}, entry {number}: {error}") from None
        mounts[mount.child] = mount
    return list(mounts.values())


def _refuse_repeated_keys(path: Path) -> None:
    """YAML keeps only the last of them, so an entry that lacks its dash would silently replace the one before."""
    root = yaml.compose(read_text(path), yaml.SafeLoader)
    for entry in root.value if isinstance(root, yaml.SequenceNode) else [root]:
        seen = set()
        for key, _ in entry.value if isinstance(entry, yaml.MappingNode) else []:
            name = str(key.value).lower()
            if name in seen:
                line = key.start_mark.line + 1
                raise ValueError(f"{path}, line {line}: `{name}` is given twice; begin each transform with `- `")
            seen.add(name)


def _mount(entry: Any) -> Mount:
    if not isinstance(entry, dict):
        raise ValueError("expected `parent`, `child`, and three numbers for each of `xyz` and `rpy`")
    fields = {str(key).strip().lower(): value for key, value in entry.items()}
    if unknown := [key for key in fields if key not in KEYS]:
        raise ValueError(f"`{unknown[0]}` is not one of {', '.join(KEYS)}")
    parent = _frame(fields, "parent")
    xyz = [_length(number, unit, parent) for number, unit in _quantities(fields, "xyz", METRES)]
    rpy = [_angle(number, unit) for number, unit in _quantities(fields, "rpy", RADIANS)]
    return Mount(parent, _frame(fields, "child"), xyz, rpy)


def _frame(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    name = str(value).strip().lstrip("/") if type(value) in (str, int) else ""
    if not name:
        raise ValueError(f"`{key}` must be the name of a frame")
    return name


def _quantities(fields: dict[str, Any], key: str, units: dict[str, float]) -> list[tuple[float, str]]:
    """Three numbers, each with its unit or none: from a list, or from text such as a URDF's `0 0 1`."""
    value = fields.get(key, [0, 0, 0])
    words = value if isinstance(value, list) else re.findall(r"[^\s,]+(?:\s+[a-z°]+)?", str(value))
    matches = [_QUANTITY.fullmatch(str(word).strip().lower()) for word in words if type(word) in (str, int, float)]
    found = [(float(match[1]), match[2]) for match in matches if match and match[2] in ("", *units)]
    if len(words) != 3 or len(found) != 3 or not all(math.isfinite(number) for number, _ in found):
        raise ValueError(f"`{key}` must be three numbers with decimal points, each bare or in {' or '.join(units)}")
    if any(unit for _, unit in found) and any(number and not unit for number, unit in found):
        raise ValueError(f"only some of the numbers in `{key}` have a unit; give each its own")
    return found


def _length(number: float, unit: str, parent: str) -> float:
    if not unit and is_base(parent) and abs(number) > LONGEST_MOUNT_M:
        raise ValueError(f"`xyz` is in metres, and {number:g} is far from {parent}; write `{number:g} mm`, cm or m")
    return number * METRES[unit or "m"]


def _angle(number: float, unit: str) -> float:
    # A whole number such as 5 is within a turn, but is far more likely a slight tilt than 286 degrees.
    if not unit and (abs(number) > 2 * math.pi + 0.02 or (abs(number) >= 2 and number.is_integer())):
        raise ValueError(
            f"`rpy` is in radians, and {number:g} looks like degrees; write `{number:g} deg`, or else `{number:g} rad`"
        )
    return number * RADIANS[unit or "rad"]


def _check_place(mount: Mount, earlier: dict[str, Mount]) -> None:
    if mount.child in earlier:
        raise ValueError(f"the child {mount.child!r} was given before, and a frame has only one parent")
    ancestor = mount.parent
    while ancestor in earlier:
        ancestor = earlier[ancestor].parent
    if ancestor == mount.child:
        raise ValueError(f"it makes {mount.child!r} its own ancestor")
