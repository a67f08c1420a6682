"""Bare figures of every age, sex and build from the `anny` body model, baked once into a cache."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from .. import skeleton as sk
from ..cache import cached_arrays
from ..rotations import Y, frame, inverse, unit
from .mesh import Figure

SHAPES = 600

# The bones of anny's `cmu_mb` rig that each joint takes its skin weights from. The first one gives its place.
_TRUNK_BONES = {
    "pelvis": ("Hips", "LHipJoint", "RHipJoint"),
    "spine": ("LowerBack",),
    "chest": ("Spine", "Spine1"),
    "neck": ("Neck", "Neck1"),
    "head": ("Head",),
}
_LIMB_BONES = {
    "collar": ("{side}Shoulder",),
    "shoulder": ("{side}Arm",),
    "elbow": ("{side}ForeArm",),
    "wrist": ("{side}Hand", "{side:.1}Thumb", "{side}FingerBase", "{side}HandFinger1"),
    "hip": ("{side}UpLeg",),
    "knee": ("{side}Leg",),
    "ankle": ("{side}Foot",),
    "toe": ("{side}ToeBase",),
}
_BONES = _TRUNK_BONES | {
    f"{side.lower()}_{joint}": tuple(bone.format(side=side) for bone in bones)
    for side in ("Left", "Right")
    for joint, bones in _LIMB_BONES.items()
}
_TO_CANONICAL_AXES = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])  # anny faces -y


class AnnyShapes:
    """A few hundred figures to draw from. `anny` is imported only if `cache` does not hold them yet."""

    def __init__(self, cache: Path) -> None:
        self._arrays = cached_arrays(Path(cache), "anny", [Path(__file__)], _bake)

    def figure(self, rng: Generator) -> Figure:
        """One of the figures, made a little larger or smaller."""
        arrays, index, size = self._arrays, rng.integers(SHAPES), rng.uniform(0.975, 1.025)
        vertices, joints = (size * arrays[name][index].astype(float) for name in ("vertices", "joints"))
        skin = np.zeros(len(arrays["faces"]), int)
        return Figure(vertices, arrays["faces"], arrays["weights"], skin, joints, arrays["orientations"][index])


def _phenotype(rng: Generator) -> tuple[dict[str, float], float]:
    """anny's parameters for a random person, and their stature. Its age is 0.2 at five years and 0.67 when grown."""
    age = rng.uniform(0.2, 0.67) if rng.random() < 0.2 else rng.uniform(0.67, 1.0)
    gender, grown = rng.beta(0.25, 0.25), np.interp(age, (0.2, 0.67), (0, 1))
    stature = np.interp(grown, (0, 1), (1.1, 1.77 - 0.13 * gender)) * rng.normal(1, 0.04)
    weight = rng.uniform(0.2, 1.0) + grown * min(rng.exponential(0.35), 1.2)
    build = {"muscle": rng.beta(2, 3), "weight": weight, "proportions": rng.uniform(0.2, 0.8)}
    return {"age": age, "gender": gender, "height": rng.uniform(0.25, 0.5), **build}, stature


def _bake() -> dict[str, np.ndarray]:
    import anny  # It needs an extra.

    model = anny.Anny(rig="cmu_mb", topology="notoes_collapse10pc", skinning_method="lbs", extrapolate_phenotypes=True)
    labels, faces = list(model.bone_labels), model.faces.numpy()
    joint_of = {bone: sk.JOINTS.index(joint) for joint, bones in _BONES.items() for bone in bones}
    owners = np.array([joint_of[bone] for bone in labels])[model.vertex_bone_indices.numpy()]
    weights = (np.eye(len(sk.JOINTS))[owners] * model.vertex_bone_weights.numpy()[..., None]).sum(1)
    heads = [labels.index(_BONES.get(joint, ("Hips",))[0]) for joint in sk.JOINTS]

    rng, figures = np.random.default_rng(0), []
    for _ in range(SHAPES):
        phenotype, stature = _phenotype(rng)
        shape = model(phenotype_kwargs={name: float(value) for name, value in phenotype.items()})
        vertices, joints = (
            shape[key][0].numpy() @ _TO_CANONICAL_AXES.T for key in ("rest_vertices", "rest_bone_heads")
        )
        size = stature / np.ptp(vertices[:, 2])
        figures.append(_with_legs_straight(_rigged(size * vertices, faces, weights, size * joints[heads])))
    names = ("vertices", "joints", "orientations")
    stacked = {name: np.stack([getattr(figure, name) for figure in figures]).astype(np.float32) for name in names}
    return {**stacked, "faces": faces, "weights": weights}


def _rigged(vertices: np.ndarray, faces: np.ndarray, weights: np.ndarray, joints: np.ndarray) -> Figure:
    """Complete the canonical joints, and find the rotations that take the canonical rest pose to anny's A-pose."""
    orientations = np.tile(np.eye(3), (len(joints), 1, 1))
    joints[sk.PELVIS], joints[sk.CROWN] = joints[sk.HIP].mean(0), vertices[vertices[:, 2].argmax()]
    upper, lower = joints[sk.ELBOW] - joints[sk.SHOULDER], joints[sk.WRIST] - joints[sk.ELBOW]
    joints[sk.FINGERTIP] = joints[sk.WRIST] + 0.7 * lower
    hinge = unit(np.cross(lower, upper))
    orientations[sk.SHOULDER] = frame(-upper, hinge)
    orientations[sk.ELBOW] = orientations[sk.WRIST] = frame(-lower, hinge)
    orientations[sk.HIP] = frame(joints[sk.HIP] - joints[sk.KNEE], Y)
    orientations[sk.KNEE] = frame(joints[sk.KNEE] - joints[sk.ANKLE], Y)
    return Figure(vertices, faces, weights, np.zeros(len(faces), int), joints, orientations)


def _with_legs_straight(figure: Figure) -> Figure:
    """Bring the splayed legs together, and stand the figure on the floor over the origin."""
    orientations, joints = figure.orientations.copy(), figure.joints.copy()
    orientations[sk.HIP + sk.KNEE] = np.eye(3)
    turns = orientations @ inverse(figure.orientations)
    for joint, parent in list(enumerate(sk.PARENTS))[1:]:
        joints[joint] = joints[parent] + turns[parent] @ (figure.joints[joint] - figure.joints[parent])
    moved = joints + np.einsum("jab,vjb->vja", turns, figure.vertices[:, None] - figure.joints)
    vertices = np.einsum("vj,vja->va", figure.weights, moved)
    origin = np.append(joints[sk.PELVIS, :2], vertices[:, 2].min())
    return replace(figure, vertices=vertices - origin, joints=joints - origin, orientations=orientations)
