"""`metrics.json` and `report.html`: one page that needs no other file and no network."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from ..model.colours import distinct_colours
from ..model.settings import IDLE
from . import metrics, picture
from .scorecard import SNAPSHOTS, Scorecard, summarise

HEADLINES = {
    "video_accuracy": "Clip accuracy", "accuracy": "Accuracy, no delay", "segment_accuracy": "Accuracy of segments",
    "edit": "Edit", "f1@10": "F1@10", "f1@25": "F1@25", "f1@50": "F1@50", "miou": "Point mIoU",
    "moving_iou": "Moving IoU",
}  # fmt: skip
MAX_RECORDINGS_SHOWN = 12


def write_report(
    folder: Path, cards: Sequence[Scorecard], axes: str, note: str = "", scores: dict[str, Any] | None = None
) -> dict[str, Any]:
    scores, description = scores or summarise(cards), cards[0].description
    names = {name for card in cards for name in card.true_actions if name} - set(description.action_classes)
    colours = distinct_colours([*description.action_classes, *sorted(names)])
    if IDLE in colours:
        colours[IDLE] = "#e9ebee"
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        description=description,
        note=note,
        scores=scores,
        headlines={title: scores[key] for key, title in HEADLINES.items() if key in scores},
        colours=colours,
        recordings=[_section(card, axes) for card in cards[:MAX_RECORDINGS_SHOWN] if card.stamps],
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metrics.json").write_text(json.dumps(scores, indent=2) + "\n", encoding="utf-8")
    (folder / "report.html").write_text(page, encoding="utf-8")
    return scores


def headline(scores: dict[str, Any]) -> str:
    lines = [f"{scores['frames']} frames, {scores['dropped']} dropped"]
    lines += [f"  {count} dropped: {reason}" for reason, count in scores.get("drop_reasons", {}).items()]
    return "\n".join(lines + [f"{title:22}{scores[key]:5.1f}" for key, title in HEADLINES.items() if key in scores])


def _section(card: Scorecard, axes: str) -> dict[str, Any]:
    # Rewinds and long gaps take no room on the time axis.
    steps = np.diff(card.stamps) / 1e9
    usual = 1 / card.description.rate_hz
    edges = np.cumsum([0, *np.where((steps > 0) & (steps <= 1), steps, usual), usual])
    tracks = {}
    if card.description.action_classes:
        tracks = {"Segments": card.segment_frames, "No delay": metrics.runs(card.actions)}
        if any(card.true_actions):
            tracks["Truth"] = metrics.runs([action or "" for action in card.true_actions])
    picks = np.unique(np.linspace(0, len(card.snapshots) - 1, SNAPSHOTS + 1).round().astype(int))[-SNAPSHOTS:]
    snapshots = [card.snapshots[index] for index in picks]
    images = picture.draw(snapshots, list(card.description.point_classes.values()), axes)
    return {
        "name": card.name,
        "seconds": edges[-1],
        "ticks": np.arange(0, edges[-1], 1 if edges[-1] < 22 else 5 * np.ceil(edges[-1] / 100)),
        "tracks": {
            title: [(label, edges[start], edges[end]) for label, start, end in runs if label]
            for title, runs in tracks.items()
        },
        "pictures": [
            (_data_url(image), (snapshot.stamp_ns - card.stamps[0]) / 1e9, snapshot.action, snapshot.true_action)
            for image, snapshot in zip(images, snapshots, strict=True)
        ],
    }


def _data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.quantize(128).save(buffer, "png")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
