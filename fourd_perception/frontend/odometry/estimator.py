"""The sensor's own motion, by ICP against a key frame. It knows its uncertainty, and when it is lost."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ...ops.rigid import inverse, motion_of, orthonormal, twist_of
from .coarse_search import propose_motions
from .icp import HIDDEN, OUT_OF_VIEW, VISIBLE, IcpSettings, Registration, register
from .surfels import Surfels

MIN_SURFELS = 12
TRUST_TIME_S = 0.4  # in which a key frame's surfel loses its trust, if it keeps failing to fit
RENEW_BELOW = 0.3  # the share of a key frame that must still fit, or be hidden
MIN_VISIBLE = 0.05  # the share of a key frame without which there is nothing to go by
MIN_SHARED_VIEW = 0.15
MAX_BLIND_S = 2.0  # for which a key frame that is wholly hidden is waited for
DOUBT_BELOW, LOST_BELOW = 0.75, 0.45  # a registration's agreement, as a share of what is usual in this scene
FIRST_AGREEMENT = 0.55  # what is taken as usual until it has been measured; foliage never agrees well
FAST_SPEED = 2.0  # m/s, above which the prior keeps all of the velocity
RESTING_SPEED, REST_MEMORY_S = 0.03, 1.0  # m/s and rad/s; how long a place of rest stays a hypothesis
EVIDENCE_TO_MOVE = 3.0
MAX_DRAG = 0.12  # radians by which passers-by might turn the best fit
INDEPENDENT_SURFELS = 20  # A cloud's errors are shared by its neighbouring surfels, so it holds few independent ones.
MAX_SPIN = 3.0  # radians a second that the wide search allows for


class OdometrySettings(NamedTuple):
    """What odometry assumes of one kind of sensor."""

    icp: IcpSettings
    velocity_kept: float  # the share of its last velocity that the constant-velocity prior gives a slow sensor
    max_speed: float  # m/s that the wide search allows for
    prefers_rest: bool  # whether staying put is preferred. A LiDAR's rings fit themselves best so, even when it moves.


class KeyFrame(NamedTuple):
    """The cloud that later ones are registered to."""

    surfels: Surfels
    since: float  # when it was taken
    time: float  # when it was last registered
    pose: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class Odometry:
    """The sensor's state at one cloud. Each update returns a new one, so that an earlier state can be taken up."""

    time: float  # seconds
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))  # the sensor in the stream's frame
    twist: np.ndarray | None = None  # (6,) m/s and rad/s in the sensor's axes; None until it has been measured
    covariance: np.ndarray = field(default_factory=lambda: np.zeros((6, 6)))  # of the pose, in the stream's axes
    key: KeyFrame | None = None
    rest_pose: np.ndarray = field(default_factory=lambda: np.eye(4))  # where the sensor last stood still
    rest_time: float = 0.0  # and until when
    usual_agreement: float = FIRST_AGREEMENT
    lost: bool = False  # The motion since the last cloud is only a guess.

    @property
    def new_key(self) -> KeyFrame | None:
        """The key frame, if this cloud has just become it."""
        return self.key if self.key and self.key.since == self.time else None

    def predict(self, time: float, share: float = 1.0) -> np.ndarray:
        """Where the sensor is by then, if it keeps this share of its velocity."""
        if self.twist is None:
            return self.pose
        return self.pose @ motion_of(self.twist * share * (time - self.time))

    def follow(self, time: float, pose: np.ndarray) -> "Odometry":
        """Take a pose that is given. Tracking would begin afresh from it."""
        return Odometry(time, pose, self._twist_to(time, pose))

    def hold(self, time: float) -> "Odometry":
        """Take the sensor to be still, as the cloud has nothing in it to tell by."""
        return Odometry(time, self.pose, None, self.covariance + _guess_covariance(time - self.time))

    def track(self, time: float, surfels: Surfels, level: np.ndarray, settings: OdometrySettings) -> "Odometry":
        """Register a cloud's surfels, in the sensor's frame, which `level` turns so that z is up."""
        guess = self._guess(time, settings)
        covariance = self.covariance + _guess_covariance(time - self.time)
        guessed = replace(self, time=time, pose=guess, covariance=covariance, lost=False)
        if len(surfels.points) < MIN_SURFELS:
            return replace(guessed, lost=self.key is not None)
        if (key := self.key) is None:
            return guessed._with_new_key(surfels)

        found, agreement, resting = self._register(time, surfels, guess, level, settings)
        weights = key.surfels.weights / (key.surfels.weights.sum() + 1e-12)
        visible, hidden = found.visibility == VISIBLE, weights @ (found.visibility == HIDDEN)
        if agreement < LOST_BELOW * self.usual_agreement or weights @ visible < MIN_VISIBLE:
            waiting = hidden > 0.5 and time - key.time < MAX_BLIND_S  # Somebody may be passing close by.
            guessed = replace(guessed, usual_agreement=FIRST_AGREEMENT, lost=True)
            return guessed if waiting else guessed._with_new_key(surfels)

        pose = orthonormal(key.pose @ inverse(found.transform))
        turn = np.kron(np.eye(2), pose[:3, :3])
        information = INDEPENDENT_SURFELS * turn @ found.information @ turn.T
        covariance = key.covariance + np.linalg.inv(information + np.linalg.inv(guessed.covariance - key.covariance))
        usual = self.usual_agreement + 0.3 * (agreement - self.usual_agreement)
        tracked = Odometry(
            time, pose, self._twist_to(time, pose), covariance, None, self.rest_pose, self.rest_time, usual
        )
        if resting or (tracked.twist is not None and np.abs(tracked.twist).max() < RESTING_SPEED):
            tracked = replace(tracked, rest_pose=pose, rest_time=time)
        if weights @ (found.fit * visible) + hidden <= RENEW_BELOW:
            return tracked._with_new_key(surfels)
        # Surfels that keep failing to fit belong to something that moves.
        rate = -np.expm1(-min(time - self.time, 0.2) / TRUST_TIME_S) * visible
        trust = key.surfels.trust + rate * (found.fit - key.surfels.trust)
        return replace(tracked, key=key._replace(surfels=key.surfels._replace(trust=trust), time=time))

    def ignoring(self, suspects: np.ndarray) -> "Odometry":
        """With these surfels of the key frame left out of registration."""
        assert self.key
        surfels = self.key.surfels._replace(weights=self.key.surfels.weights * ~suspects)
        return replace(self, key=self.key._replace(surfels=surfels))

    def _guess(self, time: float, settings: OdometrySettings) -> np.ndarray:
        """The constant-velocity prior.

        Where the scene shows no motion, as in a tunnel, a fast sensor keeps its velocity and a slow one comes to rest.
        """
        fast = self.twist is not None and np.linalg.norm(self.twist[:3]) > FAST_SPEED
        return self.predict(time, 1 if fast else settings.velocity_kept)

    def _register(
        self, time: float, surfels: Surfels, guess: np.ndarray, level: np.ndarray, settings: OdometrySettings
    ) -> tuple[Registration, float, bool]:
        """ICP from the guess and, if that leaves doubt, from the proposals of a wide search too."""
        assert self.key
        source, start, seconds = self.key.surfels, inverse(guess) @ self.key.pose, time - self.time
        best = register(source, surfels, start, settings.icp)
        if (best.visibility != OUT_OF_VIEW).mean() < MIN_SHARED_VIEW and seconds < 0.3:
            return best, 0.0, False  # It shows another part of the scene, in which a search would find only echoes.

        # A vehicle may be at full speed from its first scan, and a street looks much the same a metre on.
        speed_known = self.twist is not None or settings.max_speed < FAST_SPEED
        agreement = _agreement(source, best)
        if not speed_known or agreement < DOUBT_BELOW * self.usual_agreement:
            extent = float(np.linalg.norm(surfels.points, axis=1).mean())
            speed = min(settings.max_speed, 2.5 * extent)  # Nobody races indoors.
            reach = max(speed * min(seconds, 0.5), 0.15)
            for proposal in propose_motions(source, surfels, start, level, reach, MAX_SPIN * max(seconds, 0.1)):
                found = register(source, surfels, proposal, settings.icp)
                if _support(source, found) > 1.05 * _support(source, best):
                    best, agreement = found, _agreement(source, found)

        at_rest = inverse(self.rest_pose) @ self.key.pose
        turned = np.linalg.norm(twist_of(inverse(at_rest) @ best.transform)[3:])
        if settings.prefers_rest and time - self.rest_time < REST_MEMORY_S and turned < MAX_DRAG:
            resting = register(source, surfels, at_rest, settings.icp, refine=False)
            if not _outweighs(source, best, resting):
                return resting, max(agreement, _agreement(source, resting)), True
        return best, agreement, False

    def _with_new_key(self, surfels: Surfels) -> "Odometry":
        return replace(self, key=KeyFrame(surfels, self.time, self.time, self.pose, self.covariance))

    def _twist_to(self, time: float, pose: np.ndarray) -> np.ndarray | None:
        return twist_of(inverse(self.pose) @ pose) / (time - self.time) if time > self.time else self.twist


def _agreement(source: Surfels, found: Registration) -> float:
    """The share of the visible surfels that fit, among those that fix the direction in which fewest do.

    The ground and long walls fit however far the sensor has slid along them, so a plain share would hide an error.
    """
    weighted = source.normals.T * (source.weights * source.trust * (found.visibility == VISIBLE))
    total, fitting = weighted @ source.normals, (weighted * found.fit**0.25) @ source.normals
    slack = (0.02 * total.trace() + 1e-12) * np.eye(3)  # A direction that hardly any surfel fixes is no disagreement.
    return float(scipy.linalg.eigvalsh(fitting + slack, total + slack, check_finite=False)[0])


def _outweighs(source: Surfels, moved: Registration, resting: Registration) -> bool:
    """Whether far more surfels gain by the motion than lose, as noise and passers-by pull the best fit about."""
    # Near surfels are measured best, but are the likeliest to be passers-by, so they get no extra say.
    votes = np.minimum(source.weights, np.median(source.weights)) * source.trust**2 * (resting.visibility == VISIBLE)
    gain, loss = votes @ (moved.fit - resting.fit).clip(0), votes @ (resting.fit - moved.fit).clip(0)
    return bool(gain > EVIDENCE_TO_MOVE * loss or gain > max(loss, 0.15 * votes.sum()))


def _support(source: Surfels, found: Registration) -> float:
    """How much fits, as the geometric mean over three directions, so that a few cross walls count."""
    weighted = source.normals.T * (source.weights * source.trust * found.fit * (found.visibility == VISIBLE))
    return float(np.linalg.det(weighted @ source.normals + 0.01 * (source.weights @ source.trust) * np.eye(3))) ** (
        1 / 3
    )


def _guess_covariance(seconds: float) -> np.ndarray:
    """How far a guess may be out after so long, in metres and radians squared."""
    return np.diag([0.25] * 3 + [0.1] * 3) * (seconds + 1e-9)
