"""Recorded motion and rag-doll falls: reading, retargeting, labelling and caching."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourd_perception.simulation import humans
from fourd_perception.simulation.humans import ACTIONS, PARTS, MotionLibrary, cycles, labels, store
from fourd_perception.simulation.humans import skeleton as sk
from fourd_perception.simulation.humans.capture import kinect, labelling, sources
from fourd_perception.simulation.humans.capture.amc import read_amc
from fourd_perception.simulation.humans.capture.bvh import read_bvh
from fourd_perception.simulation.humans.capture.clips import clips_of
from fourd_perception.simulation.humans.capture.gltf import read_glb
from fourd_perception.simulation.humans.capture.retarget import Y_UP_TO_Z_UP, retarget
from fourd_perception.simulation.humans.pose import Pose

LIBRARY = MotionLibrary()
THEIR_NAMES = {sk.JOINTS.index(ours): name for ours, name in sources.MOTIONBUILDER.items() if ours in sk.JOINTS}


def write_bvh(path, motion):
    """The motion as a publisher would give it: y up, in centimetres, with MotionBuilder's names."""
    order = []

    def node(joint):
        order.append(joint)
        offset = " ".join(map(str, 100 * sk.OFFSETS[joint] @ Y_UP_TO_Z_UP))
        channels = ("3" if joint else "6 Xposition Yposition Zposition") + " Zrotation Xrotation Yrotation"
        name = THEIR_NAMES.get(joint, sk.JOINTS[joint])
        children = "".join(node(child) for child in np.flatnonzero(joint == sk.PARENTS))
        return f"{'JOINT' if joint else 'ROOT'} {name}\n{{\nOFFSET {offset}\nCHANNELS {channels}\n{children}}}\n"

    hierarchy = node(0)
    turns = Y_UP_TO_Z_UP.T @ motion.rotations[:, order] @ Y_UP_TO_Z_UP
    angles = Rotation.from_matrix(turns.reshape(-1, 3, 3)).as_euler("ZXY", degrees=True).reshape(len(motion), -1)
    rows = "\n".join(" ".join(map(str, row)) for row in np.hstack([100 * motion.root @ Y_UP_TO_Z_UP, angles]))
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"HIERARCHY\n{hierarchy}MOTION\nFrames: {len(motion)}\nFrame Time: 0.0333333\n{rows}\n")


def as_tracked(motion, noise, rng):
    """The motion as OpenNI's joints, from a camera that looks down by 12 degrees."""
    joints = motion.joints()[:, [sk.JOINTS.index(name) for name in kinect.OPENNI_JOINTS]] @ Y_UP_TO_Z_UP
    joints = joints @ Rotation.from_euler("x", 12, degrees=True).as_matrix() + rng.normal(0, noise, joints.shape)
    recording, error = kinect.cleaned(joints, np.arange(len(joints)) / sk.RATE)
    return sources.Take("take", "01", retarget(recording, sources.KINECT), [sources.Span("wave")], error)


@pytest.mark.parametrize("action", ["walk", "wave", "pick_up"])
def test_a_bvh_file_retargets_to_the_motion_it_was_written_from(action, tmp_path):
    motion = LIBRARY.sample(np.random.default_rng(0), action)
    write_bvh(tmp_path / "take.bvh", motion)
    pose = retarget(read_bvh(tmp_path / "take.bvh"), sources.MOTIONBUILDER)
    errors = np.linalg.norm(pose.joints() - motion.joints(), axis=-1)[:, sk.WRIST + sk.KNEE + sk.ANKLE + sk.TOE]
    assert errors.mean() < 0.03


def test_a_cut_off_file_is_named_in_the_error(tmp_path):
    write_bvh(tmp_path / "take.bvh", LIBRARY.sample(np.random.default_rng(0), "wave"))
    (tmp_path / "take.bvh").write_text((tmp_path / "take.bvh").read_text()[:-500])
    with pytest.raises(ValueError, match=r"take\.bvh is not a whole BVH"):
        read_bvh(tmp_path / "take.bvh")


def test_an_amc_bone_turns_about_its_own_axes(tmp_path):
    bone = "begin\nname leg\ndirection 0 -1 0\nlength 2\naxis 0 90 0 XYZ\ndof rx\nend"
    (tmp_path / "a.asf").write_text(f":bonedata\n{bone}\n:hierarchy\nbegin\nroot leg\nend\n")
    (tmp_path / "a.amc").write_text(":DEGREES\n" + "".join(f"{i}\nroot 0 5 0 0 0 0\nleg 90\n" for i in range(8)))
    assert np.allclose(read_amc(tmp_path / "a.asf", tmp_path / "a.amc").positions["leg"], [(-2, 5, 0)] * 2)


def test_a_gltf_child_follows_its_parents_keys(tmp_path):
    binary = np.array([0, 1, 0, 0, 0, 1, 0, 0, -np.sqrt(0.5), -np.sqrt(0.5)], "<f4").tobytes()
    floats = {"bufferView": 0, "componentType": 5126, "count": 2}
    channel = {"sampler": 0, "target": {"node": 0, "path": "rotation"}}
    document = {
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": "arm", "children": [1]}, {"name": "hand", "translation": [1, 0, 0]}],
        "bufferViews": [{}],
        "accessors": [{**floats, "type": "SCALAR"}, {**floats, "type": "VEC4", "byteOffset": 8}],
        "animations": [{"name": "lift", "samplers": [{"input": 0, "output": 1}], "channels": [channel]}],
    }
    text = json.dumps(document).encode()
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN") + binary
    (tmp_path / "a.glb").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
    hand = read_glb(tmp_path / "a.glb")["lift"].positions["hand"]
    assert np.allclose(hand[[0, 15, 30]], [(1, 0, 0), (np.sqrt(0.5), np.sqrt(0.5), 0), (0, 1, 0)], atol=1e-6)


def test_a_tracked_wave_is_levelled_and_kept_unless_the_tracker_failed():
    rng = np.random.default_rng(0)
    wave = LIBRARY.sample(rng, "wave")
    good, bad = as_tracked(wave, 0.004, rng), as_tracked(wave, 0.05, rng)
    heights = good.pose.joints()[..., 2] - wave[: len(good.pose)].joints()[..., 2]
    assert np.abs(heights[:, sk.WRIST + sk.ANKLE]).mean() < 0.03
    assert [clip.name for clip in clips_of(good)] == ["wave/take"]
    assert not list(clips_of(bad))


@pytest.mark.parametrize("action", ["walk", "sit_down", "stand_up", "lie_down", "pick_up", "reach", "wave", "clap"])
def test_kinematics_find_the_frames_of_a_known_action(action):
    rng, overlaps = np.random.default_rng(0), []
    for _ in range(9):
        motion = LIBRARY.sample(rng, action, support="floor")
        found = labelling.label(Pose(motion.root, motion.rotations).copy(), action) == ACTIONS.index(action)
        true = motion.actions == ACTIONS.index(action)
        overlaps.append((found & true).sum() / (found | true).sum())
    assert np.median(overlaps) > 0.75


@pytest.mark.parametrize("hint", ["sit_down", "pick_up", "wave", "clap"])
def test_a_name_that_the_motion_does_not_bear_out_labels_nothing(hint):
    motion = LIBRARY.sample(np.random.default_rng(0), "other", style="turn")
    assert (labelling.label(Pose(motion.root, motion.rotations).copy(), hint) == labels.UNKNOWN).all()


def test_a_stride_repeats_for_any_distance_without_a_seam():
    rng = np.random.default_rng(0)
    walk = cycles.repeated(cycles.gait_cycle(LIBRARY.travel(rng, [(0, 0), (0, 5)])), 12.0, rng)
    assert walk.root[-1, 0] == pytest.approx(12, abs=0.05)
    assert np.linalg.norm(np.diff(walk.joints(), 2, axis=0), axis=-1).max() < 0.08
    assert walk.onsets.sum() == 1


def test_clips_are_split_by_subject_and_cached_until_the_files_change(tmp_path):
    rng, data, cache = np.random.default_rng(0), tmp_path / "motion", tmp_path / "cache"
    data.mkdir()
    with pytest.raises(FileNotFoundError, match="none of the motion folders"):
        store.recorded_clips(data, cache, permissive=True)
    for count, name in enumerate(("07_01", "08_01"), 1):
        write_bvh(data / "cmu" / f"{name}.bvh", LIBRARY.travel(rng, [(0, 0), (5, 0)]))
        for _ in range(2):
            clips = store.recorded_clips(data, cache, permissive=True)
        assert len(list(cache.iterdir())) == count
    assert {(clip.subject, clip.split) for clip in clips} == {("07", "train"), ("08", "test")}
    assert clips[0].motion().root[-1, 0] == pytest.approx(5, abs=0.2)


def test_rag_dolls_fall_quickly_and_end_lying_on_the_floor(tmp_path):
    pytest.importorskip("mujoco")
    clips = store.ragdoll_clips(tmp_path, seeds=20)
    assert len(clips) >= 15
    assert {clip.split for clip in clips} == set(humans.SPLITS)
    for clip in clips:
        fall = clip.motion()
        neck = fall.joints()[:, sk.NECK, 2]
        falling = neck[fall.actions == labels.FALL]
        assert fall.onsets[fall.actions == labels.FALL].sum() == 1
        assert 0.3 < clip.seconds_of("fall") < 3.5
        assert falling[0] - falling[-1] > 0.25
        assert clip.end == "lying"
        assert fall.joints()[..., 2].min() > -0.12


def test_the_published_motion_is_read_and_only_permissive_sources_remain(tmp_path):
    data = Path(os.environ.get("FOURD_DATA", "")) / "motion"
    if not (data / "accad").is_dir():
        pytest.skip("FOURD_DATA holds no motion/accad")
    for name in ("accad", "utkinect"):
        (tmp_path / name).symlink_to(data / name)
    clips = store.recorded_clips(tmp_path, tmp_path / "cache", permissive=False)
    assert {clip.name.split("/")[0] for clip in clips} == set(ACTIONS) - {"fall"}
    assert all(
        (clip.start, clip.end, clip.support) == ("standing", "sitting", "seat")
        for clip in clips
        if "sit_down/" in clip.name
    )
    assert {clip.source for clip in store.recorded_clips(tmp_path, tmp_path / "cache", permissive=True)} == {"accad"}


def test_anny_figures_are_children_and_adults_with_their_parts_in_order(tmp_path, monkeypatch):
    pytest.importorskip("anny")
    monkeypatch.setattr(humans.bodies.anny_shapes, "SHAPES", 30)
    rng, shapes = np.random.default_rng(0), humans.AnnyShapes(tmp_path)
    bodies = [shapes.figure(rng).bound() for _ in range(40)]
    assert min(body.height for body in bodies) < 1.5 < 1.75 < max(body.height for body in bodies)
    standing = LIBRARY.sample(rng, "walk", style="forward")
    for body in bodies:
        vertices, _ = body.pose(standing, 0)
        levels = {part: vertices[body.faces[body.parts == index], 2].mean() for index, part in enumerate(PARTS)}
        assert levels["head"] > levels["arm"] > levels["hand"] > levels["leg"] > levels["foot"]
        assert vertices[:, 2].min() < 0.03


def test_a_library_mixes_its_own_splits_recordings_with_procedural_clips(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "ragdoll_clips", lambda cache: [])
    rng, path = np.random.default_rng(0), [(0, 0), (5, 0)]
    for name in ("07_01", "07_02", "07_03", "08_01"):
        write_bvh(tmp_path / "cmu" / f"{name}.bvh", LIBRARY.travel(rng, path))
    training = MotionLibrary(tmp_path, tmp_path / "cache")
    assert {training.sample(rng, "walk").subject for _ in range(60)} == {"", "07"}
    scoring = MotionLibrary(tmp_path, tmp_path / "cache", split="test", stored_only=True)
    assert {scoring.travel(rng, path).subject for _ in range(5)} == {"08"}
    assert scoring.sample(rng, "wave").source == "procedural"
    with pytest.raises(ValueError, match="cache folder"):
        MotionLibrary(tmp_path)
