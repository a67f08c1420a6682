"""Actions as MS-TCN keeps them: a name for each frame of the video."""

from pathlib import Path

from ..system.files import read_text
from ..types import IDLE
from .exported import Finder, Spans
from .label_file import Span, canonical
from .runs import runs

BACKGROUND_NAMES = ("background", "sil")  # what MS-TCN's data sets call idle


def read_frame_names(path: Path, find: Finder) -> Spans:
    """Spans from a name for each frame: one a line as in the ground truth, or all on one line as in predictions."""
    export = find([path.name], str(path))
    lines = [(number, line.strip()) for number, line in enumerate(read_text(path).splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if len(lines) == 1:
        lines = [(lines[0][0], name) for name in lines[0][1].split()]
    if len(lines) != export.frames:
        raise ValueError(
            f"{path} has {len(lines)} names, and needs one for each of the video's {export.frames} frames; "
            "if it is ELAN's export, its columns must be separated by tabs"
        )
    for run in runs([canonical(line) for _, line in lines]):
        label = IDLE if run.label in BACKGROUND_NAMES else run.label
        where = f"{path}, line {lines[run.start][0]}"
        yield export.name, Span(export.at_frame(run.start), export.at_frame(run.end), label, where)
