"""The canonical skeleton as rigid bodies. Its muscles are damped springs that pull each joint toward a target pose."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from .. import skeleton as sk
from ..motion import Support
from ..pose import Pose
from ..rotations import from_quaternion, to_quaternion
from ..skeleton import RATE

SUBSTEPS = 10

# For each bone: its capsule's ends and radius, and its mass in kilograms.
_FLESH = {
    "pelvis": ("-.01 -.06 0 -.01 .06 0", 0.1, 11),
    "spine": ("0 -.045 .06 0 .045 .06", 0.095, 8),
    "chest": ("0 -.06 .14 0 .06 .14", 0.105, 15),
    "neck": ("0 0 0 .01 0 .07", 0.04, 1),
    "head": (".02 0 .04 .01 0 .08", 0.085, 4.5),
    "shoulder": ("0 0 0 0 0 -.27", 0.042, 2),
    "elbow": ("0 0 0 0 0 -.23", 0.034, 1.2),
    "wrist": ("0 0 -.03 0 0 -.12", 0.024, 0.45),
    "hip": ("0 0 -.06 0 0 -.38", 0.062, 8.5),
    "knee": ("0 0 0 0 0 -.37", 0.048, 3.3),
}
_FOOT = '<geom type="box" pos=".06 0 -.04" size=".115 .04 .028" mass="1"/>'
# For each joint: its stiffness at full tone in N m/rad, and its ranges in degrees about y, x and z on the left side.
# A joint with no ranges is a ball.
_JOINTS = {
    "spine": (400, ((-15, 40), (-18, 18), (-18, 18))),
    "chest": (350, ((-12, 32), (-18, 18), (-25, 25))),
    "neck": (40, ((-25, 30), (-22, 22), (-38, 38))),
    "head": (25, ((-25, 25), (-18, 18), (-38, 38))),
    "shoulder": (50, ()),
    "elbow": (35, ((-145, 0),)),
    "wrist": (4, ((-30, 30), (-75, 75), (-80, 80))),
    "hip": (260, ((-125, 18), (-22, 48), (-35, 48))),
    "knee": (220, ((0, 150),)),
    "ankle": (110, ((-32, 55), (-22, 22), (-18, 18))),
}
_AXES = ("0 1 0", "1 0 0", "0 0 1")


class Doll:
    """One simulation, on a floor and perhaps beside a seat or bed."""

    def __init__(self, support: Support | None = None) -> None:
        self.model = mujoco.MjModel.from_xml_string(_world(support))
        self.data = mujoco.MjData(self.model)
        self._stiffness, self._damping = self.model.jnt_stiffness.copy(), self.model.dof_damping.copy()
        self._bodies = [self.model.body(name).id for name in sk.JOINTS]
        self._joint_of = np.array([self._bodies.index(body) for body in self.model.jnt_bodyid])

    def configurations(self, pose: Pose) -> np.ndarray:
        """MuJoCo's `qpos` for each frame of a pose, within the joints' ranges."""
        qpos = np.zeros((len(pose), self.model.nq))
        qpos[:, :3] = pose.root
        for joint in np.unique(self._joint_of):
            own = np.flatnonzero(self._joint_of == joint)
            address, rotation = self.model.jnt_qposadr[own], pose.rotations[:, joint]
            if self.model.jnt_type[own[0]] == mujoco.mjtJoint.mjJNT_HINGE:
                angles = Rotation.from_matrix(rotation).as_euler("YXZ")[:, : len(own)]
                qpos[:, address] = np.clip(angles, *self.model.jnt_range[own].T)
            else:
                first = address[0] + 3 * (joint == sk.PELVIS)
                qpos[:, first : first + 4] = np.roll(to_quaternion(rotation), 1, axis=1)
        return qpos

    def take_over(self, pose: Pose) -> None:
        """Carry on from the last of two or more frames, at their velocity."""
        before, now = self.configurations(pose)[-2:]
        self.data.qpos[:] = now
        mujoco.mj_differentiatePos(self.model, self.data.qvel, 1 / RATE, before, now)
        mujoco.mj_forward(self.model, self.data)

    def advance(self, target: np.ndarray, tone: np.ndarray, forces: np.ndarray, friction: float) -> Pose:
        """One frame on. `target` is a configuration, `tone` (J,) from 0 to 1, and `forces` (J, 3) act on the bones."""
        model, data = self.model, self.data
        model.qpos_spring[:] = target
        model.jnt_stiffness[:] = self._stiffness * tone[self._joint_of]
        model.dof_damping[:] = self._damping * (0.12 + np.sqrt(tone[self._joint_of[model.dof_jntid]]))
        model.geom_friction[:, 0] = friction
        data.xfrc_applied[self._bodies, :3] = forces
        mujoco.mj_step(model, data, SUBSTEPS)
        orientations = from_quaternion(np.roll(data.xquat[self._bodies], -1, axis=1))
        return Pose(data.xpos[self._bodies[:1]], sk.relative_rotations(orientations[None]))


def _world(support: Support | None) -> str:
    furniture = ""
    if support:
        depth, width = (0.19, 0.21) if support.kind == "seat" else (1.0, abs(support.edge))
        place = f'pos="{support.x} {support.y} {support.height / 2}" euler="0 0 {np.degrees(support.yaw)}"'
        furniture = f'<geom type="box" {place} size="{depth} {width} {support.height / 2 - 0.01}"/>'
    return f"""<mujoco>
      <option timestep="{1 / RATE / SUBSTEPS}" integrator="implicitfast"/>
      <default><joint armature="0.02"/><geom solref="0.02 1"/></default>
      <worldbody><geom type="plane" size="0 0 1"/>{furniture}{_body(sk.PELVIS)}</worldbody>
      <contact>{_overlapping_at_rest()}</contact>
    </mujoco>"""


def _body(joint: int) -> str:
    name = sk.JOINTS[joint]
    kind, parts = name.split("_")[-1], ["<freejoint/>"] if joint == sk.PELVIS else []
    if kind in _JOINTS:
        stiffness, ranges = _JOINTS[kind]
        muscle = f'stiffness="{stiffness}" damping="{0.07 * stiffness}"'
        for axis, (low, high) in zip(_AXES, ranges, strict=False):
            limits = f"{-high} {-low}" if name.startswith("right") and axis != _AXES[0] else f"{low} {high}"
            parts.append(f'<joint axis="{axis}" range="{limits}" {muscle}/>')
        if not ranges:
            parts.append(f'<joint type="ball" range="0 160" {muscle}/>')
    if kind in _FLESH:
        ends, radius, mass = _FLESH[kind]
        parts.append(f'<geom type="capsule" fromto="{ends}" size="{radius}" mass="{mass}"/>')
    if kind == "ankle":
        parts.append(_FOOT)
    parts += [_body(int(child)) for child in np.flatnonzero(joint == sk.PARENTS)]
    return f'<body name="{name}" pos="{" ".join(map(str, sk.OFFSETS[joint]))}">{"".join(parts)}</body>'


def _overlapping_at_rest() -> str:
    pairs = [("chest", "head"), ("pelvis", "chest")]
    pairs += [("spine", f"{side}_{limb}") for side in ("left", "right") for limb in ("hip", "shoulder")]
    return "".join(f'<exclude body1="{first}" body2="{second}"/>' for first, second in pairs)
