"""Action segmentation and point segmentation scores, in percent."""

from collections.abc import Sequence

import numpy as np

from ..labels.runs import Run, runs

OVERLAPS = (10, 25, 50)


def edit_score(predicted: list[Run], true: list[Run]) -> float:
    """The segmental edit score: 100, less the normalised Levenshtein distance between the two orders of actions."""
    wanted, steps = np.array([run.label for run in true], object), np.arange(len(true) + 1)
    row = steps
    for count, run in enumerate(predicted, 1):
        # One row of the Wagner-Fischer table. Insertions depend on the cell to the left, so they are a running minimum.
        deletions, substitutions = row[1:] + 1, row[:-1] + (wanted != run.label)
        row = np.concatenate([[count], np.minimum(deletions, substitutions)])
        row = np.minimum.accumulate(row - steps) + steps
    return 100 * (1 - float(row[-1]) / max(len(predicted), len(true), 1))


def hits(predicted: list[Run], true: list[Run], overlap: float) -> int:
    """The true positives of segmental F1 (Lea et al., 2017), at an IoU of at least `overlap`.

    Each prediction is matched only with the true run of its class that it overlaps best, and each true run counts once.
    """
    if not true:
        return 0
    labels, starts, ends = (np.array(column) for column in zip(*true, strict=True))
    claimed = set()
    for run in predicted:
        shared = np.minimum(ends, run.end) - np.maximum(starts, run.start)
        ratios = shared / (np.maximum(ends, run.end) - np.minimum(starts, run.start)) * (labels == run.label)
        if ratios.max() >= overlap:
            claimed.add(int(ratios.argmax()))
    return len(claimed)


def accuracy(predicted: Sequence[Sequence[str]], true: Sequence[Sequence[str]]) -> float:
    """The share of frames that are named rightly, pooled over all recordings."""
    pairs = [pair for recording in zip(predicted, true, strict=True) for pair in zip(*recording, strict=True)]
    return 100 * sum(guess == answer for guess, answer in pairs) / len(pairs)


def edit_and_f1(pairs: Sequence[tuple[list[Run], list[Run]]]) -> dict[str, float]:
    """Of each recording's predicted and true segments: Edit, averaged over recordings, and F1, pooled over them."""
    scores = {"edit": float(np.mean([edit_score(*pair) for pair in pairs]))}
    total = sum(len(guesses) + len(answers) for guesses, answers in pairs)
    for overlap in OVERLAPS:
        found = sum(hits(guesses, answers, overlap / 100) for guesses, answers in pairs)
        scores[f"f1@{overlap}"] = 200 * found / total if total else 100.0
    return scores


def segment_scores(
    predicted: Sequence[Sequence[str]], true: Sequence[Sequence[str]], background: str | None = None
) -> dict[str, float]:
    """Edit and F1 as the papers define them, from each frame's name, so that neighbours of one name count as one.

    Runs of `background` are not segments.
    """

    def segments(labels: Sequence[str]) -> list[Run]:
        return [run for run in runs(labels) if run.label != background]

    return edit_and_f1([(segments(guess), segments(answer)) for guess, answer in zip(predicted, true, strict=True)])


def confusion(predicted: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    """The confusion matrix, with the truth in rows."""
    return np.bincount(true.astype(np.int64) * classes + predicted, minlength=classes**2).reshape(classes, classes)


def class_ious(counts: np.ndarray) -> np.ndarray:
    """Each class's intersection over union, from a confusion matrix. It is NaN for a class that the truth lacks."""
    right, present = counts.diagonal(), counts.sum(1)
    return np.where(present > 0, 100 * right / np.maximum(present + counts.sum(0) - right, 1), np.nan)
