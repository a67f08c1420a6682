"""The plain label file: a CSV of `recording,start_s,end_s,label`, in seconds from each recording's first cloud."""

import bisect
import csv
import difflib
import math
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..names import IDLE
from .files import read_text

COLUMNS = ("recording", "start_s", "end_s", "label")
IGNORED = "ignore"
MAX_CLASSES = 250
MAX_LINE = 10_000
ROUNDING_S = 0.001  # A time written to the millisecond still means the frame that it was taken from.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Span(NamedTuple):
    start_s: float
    end_s: float
    label: str
    where: str = ""  # its file and row


def canonical(name: str) -> str:
    """Names that differ only in case, width, spaces, hyphens or a final stop are one name."""
    name = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\s_-]+", "_", name.strip().rstrip(".").casefold())


def label_at(spans: Sequence[Span], seconds: float) -> str | None:
    """A gap is `idle`, and an ignored span None."""
    index = bisect.bisect(spans, seconds + ROUNDING_S, key=lambda span: span.start_s) - 1
    label = spans[index].label if index >= 0 and seconds + ROUNDING_S < spans[index].end_s else IDLE
    return None if label == IGNORED else label


def read_labels(path: Path, recordings: Sequence[str], classes: Sequence[str] | None = None) -> dict[str, list[Span]]:
    """The spans of each of `recordings`. Labels are spelt as in `classes` or, without those, in lower case."""
    by_name = defaultdict(list)
    for recording, span in read_spans(path):
        by_name[recording_key(recording)].append(span)
    wanted = {recording_key(name): name for name in recordings}
    for key in sorted(set(by_name) - set(wanted)):
        stranger = f"{by_name[key][0].where}: no bag named {key!r} was given"
        lookalike = difflib.get_close_matches(key, wanted, 1, 0.85)
        if lookalike and len(by_name[key]) <= 2 and re.findall(r"\d+", key) == re.findall(r"\d+", lookalike[0]):
            raise ValueError(f"{stranger}; is it a slip for {wanted[lookalike[0]]!r}?")
        print(f"{stranger}, so its {len(by_name[key])} rows are left out", file=sys.stderr)
    if missing := [name for key, name in wanted.items() if key not in by_name]:
        raise ValueError(f"{path} has no row for the recording {missing[0]!r}; it names {sorted(by_name)[:20]}")
    return checked({name: by_name[key] for key, name in wanted.items()}, classes)


def read_spans(path: Path) -> Iterator[tuple[str, Span]]:
    for line, (recording, start, end, label) in _rows(path):
        where = f"{path}, line {line}"
        if not recording:
            raise ValueError(f"{where}: the recording's name is missing")
        yield recording, Span(seconds_in(start, where), seconds_in(end, where), label, where)


def recording_key(name: str) -> str:
    return canonical(re.sub(r"\.(mcap|db3|bag)$", "", name.rstrip("/"), flags=re.IGNORECASE))


def checked(recordings: dict[str, list[Span]], classes: Sequence[str] | None = None) -> dict[str, list[Span]]:
    """In order of time, with one spelling for each label. Raises for the first span that is at fault."""
    recordings = {name: sorted(spans) for name, spans in recordings.items()}
    every = [span for spans in recordings.values() for span in spans]
    known = {canonical(name): name for name in [IDLE, IGNORED, *(classes or ())]}
    for span in every:
        if span.end_s <= span.start_s:
            raise ValueError(f"{span.where}: the end, {span.end_s:g}, is not after the start, {span.start_s:g}")
        if not canonical(span.label):
            raise ValueError(f"{span.where}: the label is missing")
        if classes is not None and canonical(span.label) not in known:
            raise ValueError(f"{span.where}: {span.label!r} is not one of {', '.join(known.values())}")
        known.setdefault(canonical(span.label), canonical(span.label))
        if len(known) > MAX_CLASSES + len(classes or ()):
            raise ValueError(f"{span.where}: there are over {MAX_CLASSES} different labels")
    for spans in recordings.values():
        for earlier, later in pairwise(spans):
            if later.start_s < earlier.end_s - ROUNDING_S:
                raise ValueError(f"{later.where} overlaps {earlier.where} in time")
    if classes is None:
        _check_near_duplicates(every)
    return {
        name: [span._replace(label=known[canonical(span.label)]) for span in spans]
        for name, spans in recordings.items()
    }


def _check_near_duplicates(spans: list[Span]) -> None:
    """A rare name that is nearly a common one is a slip. Two in common use, as lock and unlock, only get a word."""
    counts = Counter(canonical(span.label) for span in spans)
    first = {canonical(span.label): span for span in reversed(spans)}
    names = [name for name, _ in counts.most_common()]
    for index, name in enumerate(names):
        for common in difflib.get_close_matches(name, names[:index], 1, 0.79):
            if re.findall(r"\d+", name) != re.findall(r"\d+", common):
                continue
            report = f"{first[name].where}: {first[name].label!r} is nearly {first[common].label!r}"
            same_letters = name.replace("_", "").rstrip("s") == common.replace("_", "").rstrip("s")
            if same_letters or (counts[name] <= 2 and counts[common] >= 3 * counts[name]):
                raise ValueError(f"{report}; spell them alike or, if they are two actions, less alike")
            print(f"{report}; they are taken as two actions", file=sys.stderr)


def write_labels(path: Path, rows: Iterable[Sequence[str | float]], extra_columns: Sequence[str] = ()) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*COLUMNS, *extra_columns], *([_cell(value) for value in row] for row in rows)])


def _cell(value: str | float) -> str:
    if not isinstance(value, str):
        return f"{value:.4f}"
    return f"'{value}" if _FORMULA.match(value) else value  # The apostrophe stops a spreadsheet from running it.


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = read_text(path).replace("\0", "").splitlines(keepends=True)
    above, separator, header = _find_header(path, lines)
    if (longest := max(map(len, lines))) > MAX_LINE:
        raise ValueError(f"{path} has a line of {longest:,} characters; the limit is {MAX_LINE:,}")
    reader = csv.reader(lines[above + 1 :], delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise ValueError(f"{path}, line {above + 1 + reader.line_num}: {error}; is a quote left open?") from None
    for line, row in rows:
        number, cells = above + 1 + line, [cell.strip() for cell in row] + [""] * len(header)
        if any(cells[len(header) :]):
            raise ValueError(f"{path}, line {number}: there are more cells than columns")
        if any(cells) and [canonical(cell) for cell in row] != header:
            yield number, [_text(cells[header.index(column)]) for column in COLUMNS]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines of title stand above it, the separator that it shows, and its columns."""
    for above, line in enumerate(lines):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:MAX_LINE]], delimiter=separator, skipinitialspace=True))
            header = [canonical(cell) for cell in cells]
            if set(COLUMNS) <= set(header):
                return above, separator, header
    raise ValueError(f"{path} has no header with the columns {', '.join(COLUMNS)}")


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def seconds_in(text: str, where: str) -> float:
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e8:
        raise ValueError(f"{where}: {text!r} is not a number of seconds from the recording's first cloud")
    return seconds
