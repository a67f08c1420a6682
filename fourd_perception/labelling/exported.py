"""One recording's export folder: the tables that tie its video frames and scans to its stamps."""

import csv
from pathlib import Path

import numpy as np

from ..io.files import read_text

FRAMES, SCANS = "frames.csv", "scans.csv"


class Exported:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.resolve().name
        self._video_s, self._seconds = (np.array(self._column(FRAMES, name), float) for name in ("video_s", "seconds"))
        # The last frame ends too.
        period = self._video_s[1] if len(self._video_s) > 1 else 0.1
        self._video_s, self._seconds = (np.r_[times, times[-1] + period] for times in (self._video_s, self._seconds))
        self.frames = len(self._video_s) - 1

    def at_frame(self, frame: int) -> float:
        """Seconds from the first cloud, at which this frame of the video begins. Frames count from 0."""
        return float(self._seconds[frame])

    def at_video_time(self, video_s: float) -> float:
        return float(np.interp(video_s, self._video_s, self._seconds))

    def scan_stamps(self) -> list[int]:
        return [int(stamp.removesuffix("ns")) for stamp in self._column(SCANS, "stamp")]

    def _column(self, table: str, name: str) -> list[str]:
        try:
            return [row[name].strip() for row in csv.DictReader(read_text(self.folder / table, 512).splitlines())]
        except (KeyError, AttributeError, csv.Error):
            raise ValueError(f"{self.folder / table} has been changed; export the bag again") from None


def exports_in(folder: Path) -> list[Exported]:
    if not (tables := sorted([*folder.glob(FRAMES), *folder.glob(f"*/{FRAMES}")])):
        raise FileNotFoundError(f"{folder} is not a folder from `fourd label export`: it has no {FRAMES}")
    return [Exported(table.parent) for table in tables]
