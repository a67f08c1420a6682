"""Other people's furniture, prepared once and kept in a cache folder with its terms."""

import functools
import json
import os
import re
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import affordances, sweethome
from .mesh import Mesh
from .pieces import Patch, Piece, bed_edges

REVISION = 2  # Raise it whenever models are prepared differently, so that caches are rebuilt.
PERMISSIVE_TERMS = r"Public domain|CC0|Creative Commons Attribution \d"


class Asset(NamedTuple):
    name: str
    kind: str
    terms: str
    creator: str
    piece: Piece

    @property
    def permissive(self) -> bool:
        """Whether its terms allow commercial use and ask for no more than credit."""
        return bool(re.match(PERMISSIVE_TERMS, self.terms))


@functools.cache
def load_assets(folder: Path, cache: Path) -> tuple[Asset, ...]:
    """The furniture of every Sweet Home 3D library under the folder. Only the first use has to decimate it."""
    libraries = sorted(folder.rglob("*.sh3f"))
    if not libraries:
        raise FileNotFoundError(f"{folder} holds no .sh3f library, such as those of Debian's sweethome3d-furniture")
    assets: list[Asset] = []
    for library in libraries:
        path = cache / f"{library.stem}-{library.stat().st_size}-{REVISION}.npz"
        if not path.exists():
            _write(path, [_prepare(model) for model in sweethome.read_library(library)])
        assets += _read(path)
    return tuple(assets)


def _prepare(model: sweethome.Model) -> Asset:
    """Find what people can rest on. A seat or a bed that offers nothing is kept as a mere obstacle."""
    kind, mesh = model.kind, model.mesh
    seats = affordances.find_seats(mesh) if kind in ("chair", "armchair", "sofa", "bench") else ()
    beds = affordances.find_mattress(mesh, 0.9 if kind == "bed" else 0.52) if kind in ("bed", "sofa") else ()
    if kind == "bed" and beds:
        seats, mesh = bed_edges(beds[0]), affordances.with_pillows_pressed(mesh, beds[0])
    tops = affordances.find_top(mesh) if kind in ("table", "low_table", "desk", "cabinet", "shelves") else ()
    if kind in ("chair", "armchair", "sofa", "bench", "bed", "table", "desk") and not (seats or beds or tops):
        kind = "floor_thing"
    return Asset(model.name, kind, model.terms, model.creator, Piece(mesh, seats, beds, tops))


def _write(path: Path, assets: list[Asset]) -> None:
    index = [[*asset[:4], asset.piece.seats, asset.piece.beds, asset.piece.tops] for asset in assets]
    arrays = {f"{key}{i}": value for i, asset in enumerate(assets) for key, value in vars(asset.piece.mesh).items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.npz")  # Several training processes may start at once.
    np.savez(partial, index=json.dumps(index, default=float), **arrays)
    partial.replace(path)


def _read(path: Path) -> list[Asset]:
    assets = []
    with np.load(path) as stored:
        for i, (name, kind, terms, creator, *patches) in enumerate(json.loads(stored["index"].item())):
            mesh = Mesh(*(stored[f"{field.name}{i}"] for field in fields(Mesh)))
            seats, beds, tops = (tuple(Patch(*patch) for patch in group) for group in patches)
            assets.append(Asset(name, kind, terms, creator, Piece(mesh, seats, beds, tops)))
    return assets
