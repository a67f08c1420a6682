"""`metrics.json` and `report.html`: one page that needs no other file and no network."""

import base64
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..labels.runs import runs
from ..model.colours import distinct_colours
from ..ops.cloud import axes_rotation
from ..types import IDLE
from .scorecard import Scorecard, Snapshot
from .summary import summarise

HEADLINES = {
    "video_accuracy": "Clip accuracy", "accuracy": "Accuracy, no delay", "segment_accuracy": "Accuracy of segments",
    "edit": "Edit", "f1@10": "F1@10", "f1@25": "F1@25", "f1@50": "F1@50", "miou": "Point mIoU",
    "foreground_iou": "Foreground IoU", "moving_iou": "Moving IoU", "detection_delay_s": "Detection delay, s",
    "false_events_per_minute": "False events a minute", "detection_f1": "Tracks found, F1", "idf1": "IDF1",
    "posture_accuracy": "Postures",
}  # fmt: skip
MAX_RECORDINGS_SHOWN = 12
MAX_CLOUDS_SHOWN = 180


def write_report(
    folder: Path, cards: Sequence[Scorecard], note: str = "", scores: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Write both files for these scorecards, under a `note`. Returns the `scores`, which by default are theirs."""
    scores, config = scores or summarise(cards), cards[0].config
    names = {name for card in cards for name in card.true_actions if name} - set(config.action_classes)
    colours = distinct_colours([*config.action_classes, *sorted(names)])
    if IDLE in colours:
        colours[IDLE] = "#e9ebee"
    shown = [card for card in cards[:MAX_RECORDINGS_SHOWN] if card.stamps]
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = pages.get_template("report.html").render(
        config=config,
        note=note,
        scores=scores,
        warnings=warnings(scores),
        headlines={key: title for key, title in HEADLINES.items() if key in scores},
        colours=colours,
        data={
            "actionColours": list(colours.items()),
            "pointColours": list(config.point_classes.values()),
            "recordings": [_recording(card, MAX_CLOUDS_SHOWN // len(shown)) for card in shown],
        },
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metrics.json").write_text(json.dumps(scores, indent=2) + "\n", encoding="utf-8")
    (folder / "report.html").write_text(page, encoding="utf-8")
    return scores


def warnings(scores: dict[str, Any]) -> list[str]:
    """What a reader of these scores should know: frames that were dropped or unsuited, and faults of the recordings."""
    unsuited = scores.get("unsuited", {})
    lines = [f"The model does not suit {count} clouds: {reason}" for reason, count in unsuited.items()]
    lines += [
        f"{n} dropped: {reason}" for reason, n in scores.get("drop_reasons", {}).items() if reason not in unsuited
    ]
    return lines + scores.get("notes", [])


def headline(scores: dict[str, Any]) -> str:
    """The main scores and the warnings, as text for a terminal."""
    lines = [f"{scores['frames']} frames, {scores['dropped']} dropped", *(f"  {line}" for line in warnings(scores))]
    return "\n".join(lines + [f"{title:22}{scores[key]:5.1f}" for key, title in HEADLINES.items() if key in scores])


def _recording(card: Scorecard, clouds: int) -> dict[str, Any]:
    seconds, tracks = card.seconds().round(3).tolist(), {}
    if card.config.action_classes:
        tracks = {"Segments": card.segment_frames, "No delay": runs(card.actions)}
        if any(card.true_actions):
            tracks["Truth"] = card.true_runs()
    return {
        "name": card.name,
        "seconds": seconds[-1],
        "tracks": [
            (title, [(label, seconds[start], seconds[end]) for label, start, end in spans])
            for title, spans in tracks.items()
        ],
        "clouds": [
            (seconds[snapshot.frame], *_packed(snapshot, card.upright))
            for snapshot in card.snapshots[:: max(1, math.ceil(len(card.snapshots) / clouds))]
        ],
    }


def _packed(snapshot: Snapshot, upright: np.ndarray) -> tuple[float, str]:
    """A snapshot for the page: its unit in metres, and its points in base64.

    Each point is four 16-bit integers: x, y and z in optical axes, and twice its class plus 1 if it moves.
    """
    points = snapshot.points.astype(np.float32) @ (axes_rotation("body", "optical") @ upright).T
    step = float(np.abs(points).max(initial=1)) / 32000
    values = np.column_stack([points / step, 2 * snapshot.labels + snapshot.moving]).astype("<i2")
    return step, base64.b64encode(values.tobytes()).decode()
