"""An export as the importer sees it: its recordings, and the tables that tie their frames and scans to stamps."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ..system.files import read_text
from .label_file import Span, recording_key

FRAMES, SCANS = "frames.csv", "scans.csv"
EXTENSIONS = re.compile(r"(\.(mp4|m4v|mov|avi|mkv|webm|mpe?g|wav|eaf|txt|tsv|csv|json))+$", re.IGNORECASE)
Spans = Iterator[tuple[str, Span]]  # each with its recording's name


class Exported:
    """One recording's folder in an export. It turns times and frames of the video into times of the bag."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.resolve().name
        video_s = np.array(self._column(FRAMES, "video_s"), float)
        seconds = np.array(self._column(FRAMES, "seconds"), float)
        self.frames = len(video_s)
        # Each table has when every frame begins, and then when the last one ends.
        period = video_s[1] if len(video_s) > 1 else 0.1
        self._video_s = np.append(video_s, video_s[-1] + period)
        self._seconds = np.append(seconds, seconds[-1] + period)

    def at_frame(self, frame: int) -> float:
        """Seconds from the first cloud, at which this frame of the video begins. Frames count from 0."""
        return float(self._seconds[frame])

    def at_video_time(self, video_s: float) -> float:
        """Seconds from the first cloud. Time runs on past the video's end, so that a late event shows as one."""
        return float(np.interp(video_s, self._video_s, self._seconds) + max(0, video_s - self._video_s[-1]))

    def frame_seconds(self) -> list[float]:
        """Seconds from the first cloud, for each frame of the video."""
        return self._seconds[:-1].tolist()

    def scan_stamps(self) -> list[int]:
        """The stamp of each exported scan, in the order of their numbers."""
        return [int(stamp.removesuffix("ns")) for stamp in self._column(SCANS, "stamp")]

    def _column(self, table: str, name: str) -> list[str]:
        try:
            return [row[name].strip() for row in csv.DictReader(read_text(self.folder / table, 512).splitlines())]
        except (KeyError, AttributeError, csv.Error):
            raise ValueError(f"{self.folder / table} has been changed; export the bag again") from None


def exports_in(folder: Path) -> list[Exported]:
    """The recordings in an export's folder, which may also be one recording's own folder."""
    if not (tables := sorted([*folder.glob(FRAMES), *folder.glob(f"*/{FRAMES}")])):
        raise FileNotFoundError(f"{folder} is not a folder from `fourd label export`: it has no {FRAMES}")
    return [Exported(table.parent) for table in tables]


class Finder:
    """Tells which of the recordings in an export's folder a file, or a row of one, is about."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.exports = {recording_key(export.name): export for export in exports_in(folder)} if folder else {}

    def __call__(self, names: list[str], where: str) -> Exported:
        """The recording that one of `names` refers to. Each is a recording's name, or a path or URL named after one."""
        if not self.exports:
            raise ValueError(f"{where}: give --export, the folder from `fourd label export` that this was made on")
        for name in names:
            file_name = re.split(r"[/\\=]", unquote(name.strip()))[-1]
            stem = EXTENSIONS.sub("", file_name)
            without_hash = re.sub(r"^[0-9a-f]{8}-", "", stem)  # Label Studio puts one before the name of an upload.
            for key in map(recording_key, (name, EXTENSIONS.sub("", name), stem, without_hash)):
                if key in self.exports:
                    return self.exports[key]
        known = ", ".join(export.name for export in self.exports.values())
        raise ValueError(f"{where}: {names[0] if names else ''!r} names none of the exported recordings, {known}")
