"""A constant-rate video of a recording that may have gaps, with the table of what each frame shows."""

import csv
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from ..clock import longest_gap_ns
from .exported import FRAMES

ONE_FRAME_S = 1e-6  # Showing a picture for any time at all gives it one frame.


class _Picture(NamedTuple):
    frame: av.VideoFrame
    seconds: float
    stamp_ns: int


class Video:
    """Writes an H.264 file and, beside it, `frames.csv`. Each video frame shows the picture nearest to it in time."""

    def __init__(self, path: Path, rate_hz: int) -> None:
        self.rate_hz = rate_hz
        self._count = 0  # frames written
        self._seconds = 0.0  # the recording's time at the next frame
        self._longest_gap_s = longest_gap_ns(1e9 / rate_hz) / 1e9  # A longer gap is cut out, and the table says so.
        self._container = av.open(str(path), "w", options={"movflags": "faststart"})
        self._stream = self._container.add_stream("libx264", rate_hz, {"preset": "ultrafast", "g": str(rate_hz)})
        self._file = (path.parent / FRAMES).open("w", newline="", encoding="utf-8")
        self._table = csv.writer(self._file)
        self._table.writerow(["frame", "video_s", "seconds", "stamp"])
        self._last: _Picture | None = None  # How long it is shown is known only when the next one comes.

    def add(self, picture: np.ndarray, seconds: float, stamp_ns: int) -> None:
        """Take the next (H, W, 3) picture. `seconds` count from the first cloud."""
        if self._last is None:
            self._stream.height, self._stream.width = (size + size % 2 for size in picture.shape[:2])  # for H.264
            self._seconds = seconds
        elif seconds - self._last.seconds > self._longest_gap_s:
            self._show(self._last, self._seconds + ONE_FRAME_S)
            self._seconds = seconds
        else:
            self._show(self._last, (self._last.seconds + seconds) / 2)
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
        self._last = _Picture(frame.reformat(self._stream.width, self._stream.height, "yuv420p"), seconds, stamp_ns)

    def close(self) -> None:
        """Show the last picture, and finish both files."""
        with self._container, self._file:
            if self._last:
                self._show(self._last, self._last.seconds + 0.5 / self.rate_hz)
                self._container.mux(self._stream.encode())

    def _show(self, picture: _Picture, until_s: float) -> None:
        while self._seconds < until_s:
            picture.frame.pts, picture.frame.time_base = self._count, Fraction(1, self.rate_hz)
            self._container.mux(self._stream.encode(picture.frame))
            stamp = f"{picture.stamp_ns}ns"  # The unit keeps a spreadsheet from rounding the 19 digits.
            self._table.writerow([self._count, f"{self._count / self.rate_hz:.6f}", f"{self._seconds:.6f}", stamp])
            self._count += 1
            self._seconds += 1 / self.rate_hz
