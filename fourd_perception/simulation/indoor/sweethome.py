"""Reads Sweet Home 3D's furniture libraries (.sh3f). This needs the `trimesh` and `fast-simplification` packages."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .mesh import Finish, Material, Mesh, merge

CATALOGUE = "PluginFurnitureCatalog.properties"
LEFT_OUT_CATEGORIES = ("Characters", "Doors and windows", "Staircases")
LEFT_OUT_NAMES = r"doll$|living room|arrow|parking|crossing|rails|sidewalk|carpet|rug|mat$|tatami|shower|glass table"
# The first pattern that a model's name matches gives its kind. The rest are sorted by size.
KINDS = {
    "floor_thing": r"child|baby|bar (chair|stool|table)|bunk|mezzanine|deck|beach|relax|ottoman|abdominal|tennis",
    "cabinet": r"cabinet|wardrobe|cupboard|dresser|^chest|fridge|refrigerator|bedside|locker|machine|stove|vanity|safe",
    "sofa": r"sofa|couch",
    "bed": r"\bbed\b|mattress|futon",
    "armchair": r"armchair",
    "chair": r"(?<!wheel)chair|stool|puff",
    "bench": r"\bbench|bank",
    "lamp": r"lamp|lantern",
    "desk": r"desk|workbench|technical table|dressing table",
    "table": r"(?<!pool )(?<!football )table(?! fan)\b",
    "shelves": r"bookcase|shelves",
    "plant": r"plant|ficus|yucca|bamboo|cactus|spathiphyllum|christmas tree|bush",
    "clothes": r"hanging clothes|^suit$|dress$|jacket|trousers|skirt",
}


class Model(NamedTuple):
    name: str
    kind: str
    terms: str
    creator: str
    mesh: Mesh  # standing on the origin and facing +x


def read_library(path: Path) -> Iterator[Model]:
    """Every model that belongs indoors and is no figure of a person or an animal, decimated."""
    try:
        archive = zipfile.ZipFile(path)
        text = archive.read(CATALOGUE).decode("latin-1")
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"{path} should be a Sweet Home 3D library: a zip file that holds {CATALOGUE}") from error
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\s*$", text, re.MULTILINE):
        entries[number][key] = value
    terms = "".join(re.findall(r"^license=(.*?)\s*$", text, re.MULTILINE))
    with archive:
        for entry in entries.values():
            size = np.array([float(entry[key]) for key in ("depth", "width", "height")]) / 100
            kind = _kind(entry, size)
            if kind and entry["model"].endswith(".obj") and (mesh := _read_mesh(archive, entry, size)):
                yield Model(entry["name"], kind, entry.get("license", terms), entry.get("creator", ""), mesh)


def _kind(entry: dict[str, str], size: np.ndarray) -> str | None:
    name, height = entry["name"].lower(), size[2]
    if entry["category"] in LEFT_OUT_CATEGORIES or re.search(LEFT_OUT_NAMES, name):
        return None
    if not 0.12 < size.max() < 3 or height > 2.4:
        return None
    kind = next((kind for kind, pattern in KINDS.items() if re.search(pattern, name)), None)
    if kind == "clothes" and height > 0.5:
        return kind
    if float(entry.get("elevation", 0)) > 100:
        return "wall_thing" if size[0] < 0.55 else None
    if size[:2].max() < 0.6 and height < (0.4 if kind in ("chair", "cabinet", "table") else 0.6):
        return "small_thing"
    if kind == "table" and height < 0.6:
        return "low_table"
    return kind if kind and kind != "clothes" else "floor_thing" if height > 0.15 and size[:2].max() < 2.2 else None


def _read_mesh(archive: zipfile.ZipFile, entry: dict[str, str], size: np.ndarray) -> Mesh | None:
    """None for a model that is all glass, or that will not come down to a size that is quick to draw."""
    import fast_simplification
    import trimesh

    name = entry["model"].lstrip("/")
    beside = [other for other in archive.namelist() if posixpath.dirname(other) == posixpath.dirname(name)]
    materials = {posixpath.basename(other): archive.read(other) for other in beside if other.endswith(".mtl")}
    scene = trimesh.load_scene(io.BytesIO(archive.read(name)), "obj", trimesh.resolvers.ZipResolver(materials))
    parts = [part for part in scene.geometry.values() if isinstance(part, trimesh.Trimesh)]
    turn = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float).reshape(3, 3)[[2, 0, 1]]
    corners = np.concatenate([part.vertices for part in parts]) @ turn.T
    low, high = corners.min(0), corners.max(0)
    origin, scale = np.array([*(low + high)[:2] / 2, low[2]]), size / np.maximum(high - low, 1e-9)
    budget = np.clip(1600 * size.max(), 300, 2500)
    weights = np.sqrt([len(part.faces) * part.area for part in parts])
    meshes = []
    for part, weight in zip(parts, weights / weights.sum(), strict=True):
        material = getattr(part.visual, "material", None)
        if float(np.ravel(getattr(material, "kwargs", {}).get("d", 1))[0]) < 0.5:
            continue  # Depth cameras see through glass.
        welded = trimesh.Trimesh((part.vertices @ turn.T - origin) * scale, part.faces)
        vertices, faces, target = welded.vertices, welded.faces, int(12 + weight * budget)
        if len(faces) > target:
            vertices, faces = fast_simplification.simplify(vertices, faces, target_count=target)
        colour = np.array(getattr(material, "diffuse", (180, 180, 180))[:3], np.uint8)
        finish = Finish(colour, Material.DARK if colour.max() < 30 else Material.MATTE)
        if len(faces):
            meshes.append(Mesh.painted(vertices, faces, finish))
    return merge(meshes) if 0 < sum(len(mesh.faces) for mesh in meshes) < 4 * budget else None
