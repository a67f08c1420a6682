"""A constant-rate video of a recording that may have gaps, with the table of what each frame shows."""

import csv
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ..clock import longest_gap_ns
from .exported import FRAMES


class Video:
    def __init__(self, path: Path, rate_hz: int) -> None:
        self.rate_hz, self._count, self._seconds = rate_hz, 0, 0.0
        self._longest_held_s = longest_gap_ns(1e9 / rate_hz) / 1e9  # A longer gap is cut out, and the table says so.
        self._container = av.open(str(path), "w", options={"movflags": "faststart"})
        self._stream = self._container.add_stream("libx264", rate_hz, {"preset": "ultrafast", "g": str(rate_hz)})
        self._file = (path.parent / FRAMES).open("w", newline="", encoding="utf-8")
        self._table = csv.writer(self._file)
        self._table.writerow(["frame", "video_s", "seconds", "stamp"])
        self._held: tuple[av.VideoFrame, float, int] | None = None

    def add(self, picture: np.ndarray, seconds: float, stamp_ns: int) -> None:
        """Each video frame shows the picture nearest to it in time. `seconds` count from the first cloud."""
        if self._held is None:
            self._stream.height, self._stream.width = (size + size % 2 for size in picture.shape[:2])
            self._seconds = seconds
        elif seconds - self._held[1] > self._longest_held_s:
            self._show_until(self._seconds + 1e-6)
            self._seconds = seconds
        else:
            self._show_until((self._held[1] + seconds) / 2)
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
        self._held = frame.reformat(self._stream.width, self._stream.height, "yuv420p"), seconds, stamp_ns

    def close(self) -> None:
        with self._container, self._file:
            if self._held:
                self._show_until(max(self._held[1] + 0.5 / self.rate_hz, self._seconds + 1e-6 * (not self._count)))
                self._container.mux(self._stream.encode())

    def _show_until(self, seconds: float) -> None:
        assert self._held
        frame, _, stamp_ns = self._held
        while self._seconds < seconds:
            frame.pts, frame.time_base = self._count, Fraction(1, self.rate_hz)
            self._container.mux(self._stream.encode(frame))
            # The unit keeps a spreadsheet from rounding the stamp's 19 digits.
            self._table.writerow(
                [self._count, f"{self._count / self.rate_hz:.6f}", f"{self._seconds:.6f}", f"{stamp_ns}ns"]
            )
            self._count, self._seconds = self._count + 1, self._seconds + 1 / self.rate_hz
