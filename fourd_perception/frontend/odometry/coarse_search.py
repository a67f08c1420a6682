"""A wide search for the sensor's motion along the ground, for when it is beyond ICP's reach."""

import numpy as np

from ...ops.cloud import spread_rows
from ...ops.jit import fast
from .surfels import Surfels

STEEP = 0.7  # Surfaces whose normal points up more than this look the same after sliding and turning.
BEARINGS = 90  # bins in a histogram of the normals' bearings
VOTERS, CELLS = 384, 49
SHIFTS = 2  # proposed for each turn


def propose_motions(
    source: Surfels, target: Surfels, guess: np.ndarray, level: np.ndarray, reach: float, max_turn: float
) -> list[np.ndarray]:
    """Transforms from the source's frame to the target's, within `reach` metres and `max_turn` radians of `guess`.

    `level` turns the target's frame so that z is up. Turns come from correlating the bearings of the walls' normals,
    and shifts from a Hough vote among pairs of surfels that have the same height and normal.
    """
    levelling = np.eye(4)
    levelling[:3, :3] = level
    ours, theirs = _steep(source, levelling @ guess), _steep(target, levelling)
    if min(len(ours), len(theirs)) < 10:
        return []
    proposals = []
    for turn in _likely_turns(ours, theirs, max_turn):
        motion = np.eye(4)
        motion[:2, :2] = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
        voters = ours[spread_rows(len(ours), min(len(ours), VOTERS))]
        voters[:, :2] = voters[:, :2] @ motion[:2, :2].T
        voters[:, 3] += turn
        for shift in _peaks(_vote(voters, theirs[spread_rows(len(theirs), min(len(theirs), 4 * VOTERS))], reach)):
            motion[:2, 3] = shift * reach
            proposals.append(levelling.T @ motion @ levelling @ guess)
    return proposals


def _steep(surfels: Surfels, transform: np.ndarray) -> np.ndarray:
    """(K, 5) x, y, z, the normal's bearing, and a weight that makes rare bearings count as much as a long wall."""
    normals = surfels.normals @ transform[:3, :3].T
    steep = np.abs(normals[:, 2]) < STEEP
    points = surfels.points[steep] @ transform[:3, :3].T + transform[:3, 3]
    bearings = np.arctan2(normals[steep, 1], normals[steep, 0])
    sector = np.rint(bearings * 4 / np.pi).astype(int) % 4
    weights = (surfels.weights * surfels.trust)[steep]
    return np.column_stack([points, bearings, weights / np.sqrt(np.bincount(sector, weights)[sector] + 1e-9)])


def _likely_turns(ours: np.ndarray, theirs: np.ndarray, max_turn: float) -> list[float]:
    """No turn, and the one that best lines the bearings up if that is another."""
    spectra = [
        np.fft.rfft(np.bincount((steep[:, 3] * BEARINGS / (2 * np.pi) % BEARINGS).astype(int), steep[:, 4], BEARINGS))
        for steep in (ours, theirs)
    ]
    fine = 4 * BEARINGS
    correlation = np.fft.irfft(spectra[0].conj() * spectra[1][: len(spectra[0])], fine)
    turns = (np.arange(fine) / fine + 0.5) % 1 * 2 * np.pi - np.pi
    # Rooms and streets repeat every quarter turn, so the smaller of two turns is preferred.
    merit = np.where(np.abs(turns) <= max_turn, correlation * (1 - 0.2 * np.abs(turns)), -np.inf)
    best = float(turns[merit.argmax()])
    return [best, 0.0] if abs(best) > 0.03 else [0.0]


@fast
def _vote(voters: np.ndarray, theirs: np.ndarray, reach: float) -> np.ndarray:
    """(CELLS, CELLS) votes over shifts from -reach to reach. Each voter supports a cell at most once."""
    votes, last_voter = np.zeros((CELLS, CELLS)), np.full((CELLS, CELLS), -1)
    cell = 2 * reach / (CELLS - 1)
    cosines, sines = np.cos(theirs[:, 3]), np.sin(theirs[:, 3])
    for i in range(len(voters)):
        x, y, z, bearing, weight = voters[i]
        cosine, sine, height = np.cos(bearing), np.sin(bearing), 0.1 + 0.03 * np.hypot(x, y)
        for j in range(len(theirs)):
            dx, dy = theirs[j, 0] - x, theirs[j, 1] - y
            if max(abs(dx), abs(dy)) >= reach or abs(theirs[j, 2] - z) > height:
                continue
            if cosine * cosines[j] + sine * sines[j] > 0.85:
                first_row, first_column = int((dx + reach) / cell), int((dy + reach) / cell)
                for row in range(first_row, min(first_row + 2, CELLS)):
                    for column in range(first_column, min(first_column + 2, CELLS)):
                        if last_voter[row, column] != i:
                            last_voter[row, column] = i
                            votes[row, column] += weight
    return votes


def _peaks(votes: np.ndarray) -> list[np.ndarray]:
    """The best few shifts that lie well apart, from -1 to 1."""
    peaks: list[np.ndarray] = []
    while len(peaks) < SHIFTS and votes.any():
        row, column = np.unravel_index(votes.argmax(), votes.shape)
        peaks.append(np.array([row, column]) * 2 / (CELLS - 1) - 1)
        votes[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = 0
    return peaks
