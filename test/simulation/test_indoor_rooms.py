import zipfile

import numpy as np
import pytest

from fourd_perception.simulation.indoor import Settings, affordances, episode, furniture, seating
from fourd_perception.simulation.indoor.assets import load_assets
from fourd_perception.simulation.indoor.catalogue import Catalogue
from fourd_perception.simulation.indoor.floor import PASSABLE, Floor, Grid
from fourd_perception.simulation.indoor.pieces import Patch
from fourd_perception.simulation.indoor.room_types import ROOM_TYPES
from fourd_perception.simulation.indoor.rooms import furnished_room


@pytest.mark.parametrize("kind", ROOM_TYPES)
def test_every_type_of_room_has_open_floor_and_its_seats_inside_its_walls(kind):
    for seed in range(3):
        room = furnished_room(kind, Catalogue((), np.random.default_rng(seed)))
        assert np.isfinite(room.mesh.vertices).all()
        assert len(room.instances) == len(room.mesh.faces) == len(room.mesh.materials)
        assert room.shell.contains(room.floor.spots(0.3)).sum() > 30
        assert all(room.shell.contains(seat.centre) for seat in room.seats)


def test_a_route_goes_round_a_wall_and_there_is_none_through_one():
    grid, start, goal = Grid(np.zeros(2), np.full(2, 6.0)), np.array([1.0, 1.0]), np.array([5.0, 1.0])
    grid.mark(Patch(3, 2, 2.5, 0.2, 4))
    floor = Floor(grid)
    route = floor.route(start, goal)
    np.testing.assert_allclose(route[[0, -1]], [start, goal], atol=1e-6)
    assert floor.clearance(route).min() > PASSABLE
    grid.mark(Patch(3, 5, 2.5, 0.2, 2))
    assert Floor(grid).route(start, goal) is None


@pytest.mark.parametrize("seed", range(4))
def test_seats_mattresses_and_tops_are_found_from_the_mesh_alone(seed):
    rng = np.random.default_rng(seed)
    for make, known, find in (
        (seating.chair, "seats", affordances.find_seats),
        (seating.bed, "beds", lambda mesh: affordances.find_mattress(mesh, 0.9)),
        (furniture.table, "tops", affordances.find_top),
    ):
        piece = make(rng)
        (found,), (true,) = find(piece.mesh), getattr(piece, known)
        assert found.height == pytest.approx(true.height, abs=0.03)
        assert np.linalg.norm(found.centre - true.centre) < 0.25


def write_library(path, terms, names):
    """A Sweet Home 3D library whose every model is one chair: y is up, it faces +z, and sizes are in centimetres."""
    chair = seating.chair(np.random.default_rng(0))
    lines = [f"v {y} {z} {x}" for x, y, z in chair.mesh.vertices]
    lines += [f"f {a} {b} {c}" for a, b, c in chair.mesh.faces + 1]
    depth, width, height = 100 * np.ptp(chair.mesh.vertices, axis=0)
    entry = {"model": "/chair/chair.obj", "depth": depth, "width": width, "height": height, "creator": "Somebody"}
    catalogue = [f"license={terms}"]
    for number, (name, category) in enumerate(names.items()):
        catalogue += [f"{key}#{number}={value}" for key, value in {**entry, "name": name, "category": category}.items()]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("PluginFurnitureCatalog.properties", "\n".join(catalogue))
        archive.writestr("chair/chair.obj", "\n".join(lines))
    return chair


def test_assets_keep_their_terms_leave_out_characters_and_are_read_from_the_cache(tmp_path, monkeypatch):
    pytest.importorskip("trimesh", reason="furniture libraries need the training extra")
    chair = write_library(tmp_path / "a.sh3f", "Public domain", {"Chair": "Office", "Sitting male": "Characters"})
    write_library(tmp_path / "b.sh3f", "Creative Commons Attribution-NonCommercial 3.0", {"Oak chair": "Kitchen"})
    assets = load_assets(tmp_path, tmp_path / "cache")
    assert [(a.name, a.kind, a.permissive) for a in assets] == [("Chair", "chair", True), ("Oak chair", "chair", False)]
    assert assets[0].piece.seats[0].height == pytest.approx(chair.seats[0].height, abs=0.02)

    load_assets.cache_clear()
    monkeypatch.delattr("fourd_perception.simulation.indoor.sweethome.read_library")
    settings = Settings(size=(32, 24), people=1, furniture=tmp_path, cache=tmp_path / "cache")
    assert np.isfinite(next(episode(0, 1, settings).frames()).points).any()


def test_a_folder_without_a_library_or_with_a_broken_one_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"holds no \.sh3f"):
        load_assets(tmp_path, tmp_path / "cache")
    (tmp_path / "broken.sh3f").write_text("not a zip file")
    with pytest.raises(ValueError, match=r"broken\.sh3f should be"):
        load_assets(tmp_path, tmp_path / "cache")
