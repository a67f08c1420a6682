"""From each sampled point's votes to whole objects, by mean-shift clustering of the voted centroids."""

from typing import NamedTuple

import numpy as np

from ..config import TrackSettings
from ..model.object_head import Votes
from ..ops.jit import fast

NOBODY = -1
MEMBER = 0.5  # the probability from which a point belongs to an object
SHIFTS = 3  # of mean shift, from each seed
STRAY_RADII = 2.5  # within which a vote that is in no cluster still joins the nearest one


class Detection(NamedTuple):
    """One object in one frame. Vectors are in the network's axes, whose z is up."""

    label: str
    rows: np.ndarray  # its sampled points
    confidence: float  # their mean probability
    centroid: np.ndarray  # (3,) of those points
    centre: np.ndarray  # (3,) of its whole box
    spread: float  # metres by which the votes for that centre disagree
    size: np.ndarray  # (3,)
    heading: np.ndarray  # (4,) as in `Votes`
    velocity: np.ndarray  # (3,)
    postures: np.ndarray  # probabilities


def find_objects(
    points: np.ndarray, membership: np.ndarray, votes: Votes, velocity: np.ndarray, settings: TrackSettings
) -> list[Detection]:
    """For (S, 3) sampled points, and (kinds, S) probabilities that each belongs to each kind of track."""
    fields = [field.numpy() for field in votes]
    detections = []
    for label, probabilities in zip(settings.classes, membership, strict=True):
        members = np.flatnonzero(probabilities > MEMBER)
        voted = points[members] + fields[0][members]
        cluster = _cluster(voted, probabilities[members], settings.vote_radius_m, settings.min_points)
        for number in range(cluster.max(initial=NOBODY) + 1):
            rows = members[cluster == number]
            weights = probabilities[rows] / probabilities[rows].sum()
            _, to_centre, log_size, heading, posture = (field[rows] for field in fields)
            centres = points[rows] + to_centre
            centre = weights @ centres
            logits = weights @ posture
            odds = np.exp(logits - logits.max(initial=0))
            detections.append(
                Detection(
                    label=label,
                    rows=rows,
                    confidence=float(probabilities[rows].mean()),
                    centroid=weights @ points[rows],
                    centre=centre,
                    spread=float(np.sqrt(weights @ np.square(centres - centre).sum(1))),
                    size=np.exp(weights @ log_size),
                    heading=weights @ heading,
                    velocity=weights @ velocity[rows],
                    postures=odds / max(odds.sum(), 1e-30),
                )
            )
    return detections


@fast
def _cluster(votes: np.ndarray, weights: np.ndarray, radius: float, min_points: int) -> np.ndarray:
    """Each of the (N, 3) votes' cluster, or NOBODY. The densest place is taken first, with the votes around it."""
    count, columns = len(votes), np.ascontiguousarray(votes.T)
    free, density, squares = weights.copy(), np.zeros(count, np.float32), np.empty(count, np.float32)
    limit, modes, found = np.float32(radius**2), np.empty((count, 3), np.float32), 0
    for i in range(count):
        for j in range(count):
            square = (columns[0, j] - votes[i, 0]) ** 2 + (columns[1, j] - votes[i, 1]) ** 2
            density[i] += weights[j] * max(limit - square - (columns[2, j] - votes[i, 2]) ** 2, np.float32(0))

    for seed in np.argsort(-density):
        if free[seed] == 0:
            continue
        x, y, z = votes[seed]
        for _ in range(SHIFTS):
            total, sx, sy, sz, members = 1e-9, 0.0, 0.0, 0.0, 0
            for j in range(count):
                squares[j] = (columns[0, j] - x) ** 2 + (columns[1, j] - y) ** 2 + (columns[2, j] - z) ** 2
                weight = weights[j] * (squares[j] < limit)
                total, members = total + weight, members + (squares[j] < limit and free[j] > 0)
                sx, sy, sz = sx + weight * columns[0, j], sy + weight * columns[1, j], sz + weight * columns[2, j]
            x, y, z = np.float32(sx / total), np.float32(sy / total), np.float32(sz / total)
        # A seed on the flank of a cluster that is already taken climbs back towards it.
        new = members >= min_points
        for mode in modes[:found]:
            new &= (mode[0] - x) ** 2 + (mode[1] - y) ** 2 + (mode[2] - z) ** 2 > 1.5 * limit
        free[seed] = 0
        if new:
            modes[found, 0], modes[found, 1], modes[found, 2] = x, y, z
            free[squares < limit], found = 0, found + 1

    cluster = np.full(count, NOBODY)
    for i in range(count):
        least = STRAY_RADII**2 * limit
        for number in range(found):
            x, y, z = modes[number]
            square = (votes[i, 0] - x) ** 2 + (votes[i, 1] - y) ** 2 + (votes[i, 2] - z) ** 2
            if square < least:
                least, cluster[i] = square, number
    return cluster
