"""Retargeting: the canonical skeleton takes the directions of a recording's bones, and is set on the floor."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d
from scipy.spatial.transform import Rotation

from .. import skeleton as sk
from ..labels import runs
from ..pose import Pose
from ..rotations import X, Y, Z, about, blend, frame, from_rotvec, inverse, rotate, smoothstep, swing, unit
from ..skeleton import ANKLE, CHEST, ELBOW, HIP, KNEE, OUTWARD, PELVIS, RATE, SHOULDER, SIDES, TOE, WRIST
from .rig import Recording

Y_UP_TO_Z_UP = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
Naming = dict[str, str]  # from canonical joints, and `hand` for the bone that a wrist turns, to a recording's


def naming(back: str, head: str, limbs: str, sides: str) -> Naming:
    """`limbs` lists the shoulder, elbow, wrist, hand, hip, knee, ankle and toe, with {} for each of the `sides`."""
    joints = ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "toe")
    names = {"chest": back, "head": head}
    for ours, theirs in zip(("left", "right"), sides.split(), strict=True):
        names |= {
            f"{ours}_{joint}": name for joint, name in zip(joints, limbs.replace("{}", theirs).split(), strict=True)
        }
    return names


def retarget(recording: Recording, names: Naming) -> Pose:
    """The recording on the canonical skeleton. A tracker's head, hands and feet are too noisy, and are made up."""
    point = {ours: recording.positions[name] @ Y_UP_TO_Z_UP.T for ours, name in names.items() if name != "-"}
    turned = {ours: Y_UP_TO_Z_UP @ recording.orientations[names[ours]] for ours in point if recording.orientations}
    points = np.stack([point.get(joint, point["chest"]) for joint in sk.JOINTS], axis=1)
    leg = sum(np.linalg.norm(points[:, a] - points[:, b], axis=-1).mean(1) for a, b in ((HIP, KNEE), (KNEE, ANKLE)))
    points *= sk.LEG_LENGTH / np.quantile(leg, 0.7)

    world = _trunk(points, straight=not turned)
    for side, prefix in zip(SIDES, ("left", "right"), strict=True):
        _limb(world, points, SHOULDER[side], -1, world[:, CHEST])
        _limb(world, points, HIP[side], 1, world[:, PELVIS])
        world[:, WRIST[side]] = world[:, ELBOW[side]]
        if turned:
            world[:, WRIST[side]] = _following(world[:, ELBOW[side]], turned[f"{prefix}_hand"])
        world[:, ANKLE[side]] = _foot(world[:, KNEE[side]], points, side, f"{prefix}_toe" in point)
    world[:, sk.HEAD] = _following(world[:, CHEST], turned["head"]) if turned else _level_head(world[:, CHEST])
    world[:, sk.NECK] = blend(world[:, CHEST], world[:, sk.HEAD], 0.5)
    world[:, sk.CROWN], world[:, sk.FINGERTIP], world[:, TOE] = world[:, sk.HEAD], world[:, WRIST], world[:, ANKLE]

    pose = Pose(points[:, HIP].mean(1), sk.relative_rotations(world))
    _bend_toes(pose, world)
    _meet_hands(pose, points)
    return _on_floor(pose) if turned else _with_steady_feet(pose)


def _trunk(points: np.ndarray, straight: bool) -> np.ndarray:
    """Orientations (T, J, 3, 3) with the trunk's filled in. A tracker does not see the back bend."""
    hips, shoulders = points[:, HIP].mean(1), points[:, SHOULDER].mean(1)
    middle = (hips + shoulders) / 2 if straight else points[:, CHEST]
    world = np.tile(np.eye(3), (*points.shape[:2], 1, 1))
    pelvis = frame(middle - hips, points[:, HIP[0]] - points[:, HIP[1]])
    chest = frame(shoulders - middle, points[:, SHOULDER[0]] - points[:, SHOULDER[1]])
    # Skeletons differ in how deep in the back their spine lies, which would read as a permanent bend.
    bend = np.arcsin(np.clip((chest[..., 2] * pelvis[..., 0]).sum(1), -1, 1))
    upright = unit(shoulders - hips)[:, 2] > 0.93
    bias = np.median(bend[upright]) - 0.05 if upright.any() else 0.0
    world[:, PELVIS], world[:, CHEST] = pelvis @ about(Y, bias / 2), chest @ about(Y, -bias / 2)
    world[:, sk.SPINE] = blend(world[:, PELVIS], world[:, CHEST], 0.35)
    for side in SIDES:
        arm = unit(points[:, ELBOW[side]] - points[:, SHOULDER[side]])
        raised = np.arccos(np.clip(-(arm * chest[..., 2]).sum(1), -1, 1))
        world[:, sk.COLLAR[side]] = world[:, CHEST] @ about(X, OUTWARD[side] * np.maximum(raised - 1, 0) / 5)
    return world


def _limb(world: np.ndarray, points: np.ndarray, top: int, way: int, parent: np.ndarray) -> None:
    """Orient a limb's two bones. Its bend shows the hinge's axis; when it is straight, the least twist is assumed."""
    upper, lower = (unit(points[:, joint + 1] - points[:, joint]) for joint in (top, top + 1))
    untwisted = rotate(swing(-parent[..., 2], upper), parent[..., 1])
    bent = way * np.cross(upper, lower)
    certainty = smoothstep((np.linalg.norm(bent, axis=1, keepdims=True) - 0.15) / 0.35)
    hinge = gaussian_filter1d(certainty * unit(bent) + 0.3 * (1 - certainty) * untwisted, 2, axis=0, mode="nearest")
    world[:, top] = frame(-upper, hinge)
    world[:, top + 1] = swing(upper, lower) @ world[:, top]


def _following(parent: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """A bone that turns as the recording's does, about a mean in line with its parent. It needs no rest pose."""
    return theirs @ Rotation.from_matrix(inverse(parent) @ theirs).mean().as_matrix().T


def _level_head(chest: np.ndarray) -> np.ndarray:
    return blend(chest, swing(chest[..., 2], np.broadcast_to(Z, chest.shape[:-1])) @ chest, 0.3)


def _foot(shin: np.ndarray, points: np.ndarray, side: int, has_toe: bool) -> np.ndarray:
    ankle = points[:, ANKLE[side]]
    if not has_toe:
        lifted = smoothstep((ankle[:, 2] - points[:, ANKLE, 2].min(1) - 0.05) / 0.15)
        return blend(frame(Z, shin[..., 1]), shin, lifted)
    forward = unit(points[:, TOE[side]] - ankle)
    foot = frame(forward, shin[..., 1]) @ about(Y, -np.pi / 2)
    # A flat foot's bone slopes down to the toe by an angle that differs between skeletons.
    flat = (shin[:, 2, 2] > 0.9) & (ankle[:, 2] < ankle[:, 2].min() + 0.025)
    slope = np.median(np.arcsin(-forward[flat, 2])) if flat.sum() > 3 else 0.37
    return foot @ about(Y, -np.clip(slope, 0, 0.65))


def _bend_toes(pose: Pose, world: np.ndarray) -> None:
    """Toes lie along the floor while the heel is raised."""
    toes = pose.joints()[:, TOE, 2]
    down = 1 - smoothstep((toes - toes.min(1, keepdims=True)) / 0.06)
    pitch = np.arcsin(np.clip(-world[:, ANKLE, 2, 0], 0, 0.85))
    pose.rotations[:, TOE] = from_rotvec(-(pitch * down)[..., None] * Y)


def _meet_hands(pose: Pose, points: np.ndarray) -> None:
    """Hands that are near each other keep their distance, which other shoulders and arms would change."""
    wrists, wanted = pose.joints()[:, WRIST], points[:, WRIST[0]] - points[:, WRIST[1]]
    near = 1 - smoothstep((np.linalg.norm(wanted, axis=1, keepdims=True) - 0.2) / 0.3)
    correction = near * (wanted - (wrists[:, 0] - wrists[:, 1])) / 2
    for side in SIDES:
        pose.reach(side, wrists[:, side] + OUTWARD[side] * correction, elbow=None)


def _on_floor(pose: Pose) -> Pose:
    """Touch the floor at least every 0.7 s, which leaves jumps and a run's flight in the air."""
    # Lying, the trunk bears the weight, and a foot that pokes lower is an error of proportions.
    hips = pose.joints()[:, PELVIS, 2]
    floor = minimum_filter1d(pose.clearance(arms=False), 21, mode="nearest")
    floor += np.interp(hips - floor, (0.11, 0.17, 0.24, 0.35), (0, 0.05, 0.05, 0))
    pose.root[:, 2] -= gaussian_filter1d(floor, 4, mode="nearest") + 0.005
    return pose.with_hands_above_floor()


def _with_steady_feet(pose: Pose) -> Pose:
    """Put a tracked body on the floor, and pin each foot for as long as it is nearly still (footskate clean-up)."""
    pose.root[:, 2] -= gaussian_filter1d(pose.clearance(arms=False), 2, mode="nearest")
    positions, orientations = pose.kinematics()
    for side in SIDES:
        ankle = positions[:, ANKLE[side]]
        drift = np.gradient(gaussian_filter1d(ankle, 3, axis=0, mode="nearest"), axis=0) * RATE
        pinned = ankle.copy()
        for start, end in runs((np.linalg.norm(drift, axis=1) < 0.3) & (ankle[:, 2] < 0.2)):
            pinned[start:end] = (*np.median(ankle[start:end, :2], axis=0), sk.ANKLE_HEIGHT)
        positions[:, ANKLE[side]] = gaussian_filter1d(pinned, 1.5, axis=0, mode="nearest")
    return pose.keep_feet(positions, orientations).with_hands_above_floor()
