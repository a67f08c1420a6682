"""The contents of `metrics.json`. Scores are in percent, and only those that the truth allows are given."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..labels.runs import Run, runs
from ..types import IDLE
from . import metrics
from .scorecard import Scorecard
from .track_scores import track_scores


def summarise(cards: Sequence[Scorecard]) -> dict[str, Any]:
    """Every score that the truth allows, pooled over the recordings, with the counts of frames and drops."""
    config = cards[0].config
    drops = sum((card.drops for card in cards), Counter[str]())
    unsuited = sum((card.unsuited for card in cards), Counter[str]())
    scores: dict[str, Any] = {"model": config.name, "videos": len(cards)}
    scores |= {"frames": sum(card.answered for card in cards), "dropped": drops.total()}
    if scored := _with_actions(cards):
        scores |= action_scores(scored) | _action_tables(scored) | _event_scores(scored)
    scores |= _point_scores(cards)
    if matchers := [card.matcher for card in cards if card.matcher.frames]:
        scores |= track_scores(matchers)
    if step_ms := [time for card in cards for time in card.step_ms]:
        scores["step_ms"] = {"median": float(np.median(step_ms)), "p99": float(np.percentile(step_ms, 99))}
    notes = [note for card in cards for note in card.notes]
    faults = {"drop_reasons": dict(drops.most_common(10)), "unsuited": dict(unsuited), "notes": notes}
    return scores | {key: value for key, value in faults.items() if value}


def action_scores(cards: Sequence[Scorecard]) -> dict[str, float]:
    """Accuracy, Edit and F1. Each segment counts as it was reported, and each true event as it was labelled."""
    true = [_where_known(card.true_actions, card) for card in cards]
    return {
        "accuracy": metrics.accuracy([_where_known(card.actions, card) for card in cards], true),
        "segment_accuracy": metrics.accuracy([_where_known(card.segment_actions(), card) for card in cards], true),
    } | metrics.edit_and_f1([_segments_and_events(card) for card in cards])


def benchmark_scores(cards: Sequence[Scorecard]) -> dict[str, float]:
    """Edit and F1 for a benchmark that takes a name for each frame, and so cannot see two of one action in a row."""
    scored = _with_actions(cards)
    decoded = [_where_known(card.segment_actions(), card) for card in scored]
    true = [_where_known(card.true_actions, card) for card in scored]
    return metrics.segment_scores(decoded, true, background=IDLE) if scored else {}


def _with_actions(cards: Sequence[Scorecard]) -> list[Scorecard]:
    """Where the true tracks are known, each is scored as a recording of its own."""
    cards = [own for card in cards for own in (card.track_cards.values() if card.matcher.frames else [card])]
    return [card for card in cards if card.config.action_classes and any(card.true_actions)]


def _segments_and_events(card: Scorecard) -> tuple[list[Run], list[Run]]:
    return _over_known_frames(card.segment_frames, card), _over_known_frames(card.true_runs(), card)


def _over_known_frames(spans: list[Run], card: Scorecard) -> list[Run]:
    """The runs other than `idle`, as if the frames whose truth is unknown were cut out."""
    known_before = np.cumsum([0, *map(bool, card.true_actions)]).tolist()
    cut = [Run(label, known_before[start], known_before[end]) for label, start, end in spans]
    return [run for run in cut if run.label != IDLE and run.end > run.start]


def _action_tables(cards: Sequence[Scorecard]) -> dict[str, Any]:
    true = [_where_known(card.true_actions, card) for card in cards]
    decoded = [_where_known(card.segment_actions(), card) for card in cards]
    scores: dict[str, Any] = {}
    pairs = Counter(pair for recording in zip(true, decoded, strict=True) for pair in zip(*recording, strict=True))
    names = list(dict.fromkeys([*cards[0].config.action_classes, *sorted({name for p in pairs for name in p})]))
    names = [name for name in names if any(name in pair for pair in pairs)]
    scores["action_confusion"] = {
        "classes": names,
        "frames": [[pairs[row, column] for column in names] for row in names],
    }
    matched = [_segments_and_events(card) for card in cards]
    scores["actions"] = {name: _class_scores(name, matched) for name in names if name != IDLE}
    # The baseline always names the commonest action.
    commonest = Counter(action for actions in true for action in actions).most_common(1)[0][0]
    constant = [[commonest] * len(actions) for actions in true]
    scores["baseline"] = {"always": commonest, "accuracy": metrics.accuracy(constant, true)}
    unbroken = [[] if commonest == IDLE else runs(actions) for actions in constant]
    scores["baseline"] |= metrics.edit_and_f1(list(zip(unbroken, [events for _, events in matched], strict=True)))
    return scores


def _class_scores(name: str, matched: list[tuple[list[Run], list[Run]]]) -> dict[str, float]:
    own = [[[run for run in side if run.label == name] for side in pair] for pair in matched]
    found = sum(metrics.hits(guesses, answers, 0.5) for guesses, answers in own)
    guessed, events = (sum(len(pair[side]) for pair in own) for side in (0, 1))
    return {
        "events": int(events),
        "precision": 100 * found / max(guessed, 1),
        "recall": 100 * found / max(events, 1),
        "f1@50": 200 * found / max(guessed + events, 1),
    }


def _event_scores(cards: Sequence[Scorecard]) -> dict[str, Any]:
    """The detection delay, and the rate of false events: segments that overlap no true event of their name.

    A false event counts as one while idle if most of its frames are truly `idle`.
    """
    delays, false, false_idle, minutes, idle_minutes = [], 0, 0, 0.0, 0.0
    for card in cards:
        seconds, true = card.seconds(), np.array([action or "" for action in card.true_actions], object)
        minutes += np.diff(seconds)[true != ""].sum() / 60
        idle_minutes += np.diff(seconds)[true == IDLE].sum() / 60
        for label, start, end in card.true_runs():
            if label != IDLE and label in card.actions[start:end]:
                delays.append(seconds[card.actions.index(label, start)] - seconds[start])
        for label, start, end in card.segment_frames:
            if end > start and label not in true[start:end] and (true[start:end] != "").mean() > 0.5:
                false += 1
                false_idle += int((true[start:end] == IDLE).mean() > 0.5)
    scores = {"false_events_per_minute": false / minutes}
    if idle_minutes:
        scores |= {"false_events_per_idle_minute": false_idle / idle_minutes, "idle_minutes": idle_minutes}
    return scores | ({"detection_delay_s": float(np.median(delays))} if delays else {})


def _point_scores(cards: Sequence[Scorecard]) -> dict[str, Any]:
    scores: dict[str, Any] = {}
    points, names = np.sum([card.point_counts for card in cards], 0), list(cards[0].config.point_classes)
    points[0] = 0  # Points whose truth is unknown are not scored.
    if points.any():
        ious = metrics.class_ious(points)
        scores["miou"] = float(np.nanmean(ious))
        scores["class_iou"] = {name: iou for name, iou in zip(names, ious.tolist(), strict=True) if not np.isnan(iou)}
        scores["point_confusion"] = {"classes": names[1:], "points": points[1:, 1:].tolist()}
        if names[1] == "background" and points[1].any() and points[2:].any():
            scores["foreground_iou"] = 100 * points[2:, 2:].sum() / (points[2:].sum() + points[1, 2:].sum())
    moving = np.sum([card.moving_counts for card in cards], 0)
    if moving[1].any():
        scores["moving_iou"] = float(metrics.class_ious(moving)[1])
    if moving[0].any():
        scores["still_called_moving"] = 100 * moving[0, 1] / moving[0].sum()
    return scores


def _where_known(actions: Sequence[str | None], card: Scorecard) -> list[str]:
    return [action or IDLE for action, true in zip(actions, card.true_actions, strict=True) if true]
