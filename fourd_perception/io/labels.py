"""The plain label file: a CSV of `recording,start_s,end_s,label`, in seconds from each recording's first cloud."""

import csv
import math
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..model.settings import IDLE

COLUMNS = ("recording", "start_s", "end_s", "label")
IGNORED = "ignore"
ROUNDING_S = 0.001  # A time written to the millisecond still means the frame that it was taken from.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Span(NamedTuple):
    start_s: float
    end_s: float
    label: str
    line: int = 0


def canonical(name: str) -> str:
    """Names that differ only in case, width, spaces, hyphens or a final stop are one name."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().rstrip(".").casefold())


def label_at(spans: Sequence[Span], seconds: float) -> str | None:
    """A gap is `idle`, and an ignored span None."""
    label = next((span.label for span in spans if span.start_s <= seconds + ROUNDING_S < span.end_s), IDLE)
    return None if label == IGNORED else label


def read_labels(path: Path, recordings: Sequence[str], classes: Sequence[str]) -> dict[str, list[Span]]:
    """The spans of each of `recordings`, with labels spelt as in `classes`. Rows of other recordings are left out."""
    known = {canonical(name): name for name in [IDLE, IGNORED, *classes]}
    by_name = defaultdict(list)
    for line, (recording, start, end, label) in _rows(path):
        where = f"{path}, line {line}"
        span = Span(_seconds(start, where), _seconds(end, where), label, line)
        if span.end_s <= span.start_s:
            raise ValueError(f"{where}: the end, {end}, is not after the start, {start}")
        if not recording:
            raise ValueError(f"{where}: the recording's name is missing")
        by_name[canonical(re.sub(r"\.(mcap|db3|bag)$", "", recording.rstrip("/"), flags=re.I))].append(span)

    found = {}
    for recording in recordings:
        spans = sorted(by_name.get(canonical(recording), []))
        if not spans:
            raise ValueError(f"{path} has no row for the recording {recording!r}; it names {sorted(by_name)}")
        for earlier, later in pairwise(spans):
            if later.start_s < earlier.end_s - ROUNDING_S:
                raise ValueError(f"{path}: lines {earlier.line} and {later.line} overlap in time")
        for span in spans:
            if canonical(span.label) not in known:
                raise ValueError(f"{path}, line {span.line}: {span.label!r} is not one of {', '.join(known.values())}")
        found[recording] = [span._replace(label=known[canonical(span.label)]) for span in spans]
    if others := sorted(set(by_name) - set(map(canonical, recordings))):  # One of them may be a misspelling.
        print(f"{path}: leaving out the rows of {', '.join(others[:10])}, as no such bag was given", file=sys.stderr)
    return found


def write_labels(path: Path, rows: Iterable[Sequence[str | float]], extra_columns: Sequence[str] = ()) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*COLUMNS, *extra_columns], *([_cell(value) for value in row] for row in rows)])


def _cell(value: str | float) -> str:
    if not isinstance(value, str):
        return f"{value:.4f}"
    return f"'{value}" if _FORMULA.match(value) else value  # The apostrophe stops a spreadsheet from running it.


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    above, separator, header = _find_header(path, lines)
    reader = csv.reader(lines[above + 1 :], delimiter=separator, skipinitialspace=True)
    for row in reader:
        number, cells = above + 1 + reader.line_num, [cell.strip() for cell in row] + [""] * len(header)
        if any(cells[len(header) :]):
            raise ValueError(f"{path}, line {number}: there are more cells than columns")
        if any(cells) and [canonical(cell) for cell in row] != header:
            yield number, [_text(cells[header.index(column)]) for column in COLUMNS]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines of title stand above it, the separator that it shows, and its columns."""
    for above, line in enumerate(lines):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:10000]], delimiter=separator, skipinitialspace=True))
            header = [canonical(cell) for cell in cells]
            if set(COLUMNS) <= set(header):
                return above, separator, header
    raise ValueError(f"{path} has no header with the columns {', '.join(COLUMNS)}")


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _seconds(text: str, where: str) -> float:
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e8:
        raise ValueError(f"{where}: {text!r} is not a number of seconds from the recording's first cloud")
    return seconds
