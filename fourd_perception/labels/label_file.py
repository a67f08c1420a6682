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

from ..system.files import atomically, read_text
from ..types import IDLE

COLUMNS = ("recording", "start_s", "end_s", "label")
SEPARATORS = ",;\t|"
IGNORED = "ignore"
MAX_CLASSES = 250
MAX_LINE = 10_000
ROUNDING_S = 0.001  # A time written to the millisecond still means the frame that it was taken from.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_MINUS = re.compile(r"(?<![^\W_])[-\u2212\u2013](?=\.?\d)")  # as in `turn -90`, and not as in `step-2`


class Span(NamedTuple):
    """One row of a label file: a time span of a recording, and what happens in it."""

    start_s: float
    end_s: float
    label: str
    where: str = ""  # its file and row

    @property
    def is_event(self) -> bool:
        """Whether it is an action, and neither idle nor ignored."""
        return self.label not in (IDLE, IGNORED)


def canonical(name: str) -> str:
    """A name's one spelling, whatever its case, width, spaces, hyphens or final stop. A minus sign is kept."""
    name = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFKC", name))
    parts = _MINUS.split(name.strip().rstrip(".").casefold())
    return "-".join(re.sub(r"[\s_-]+", "_", part) for part in parts)


def class_named(label: str, classes: Sequence[str]) -> str | None:
    """The one of a model's `classes` that a label means, if any does.

    Release 0.2.0 stored names without their minus signs, so a name that only lacks them matches too.
    """
    by_name = {canonical(name): name for name in classes}
    wanted = canonical(label)
    if wanted in by_name:
        return by_name[wanted]
    close = [name for key, name in by_name.items() if key == _unsigned(wanted) or wanted == _unsigned(key)]
    return close[0] if len(close) == 1 else None


def _unsigned(name: str) -> str:
    return re.sub(r"[_-]+", "_", name)


def span_at(spans: Sequence[Span], seconds: float) -> Span | None:
    """The span that holds this time, of spans in order. None in a gap."""
    index = bisect.bisect(spans, seconds + ROUNDING_S, key=lambda span: span.start_s) - 1
    return spans[index] if index >= 0 and seconds + ROUNDING_S < spans[index].end_s else None


def label_at(spans: Sequence[Span], seconds: float) -> str | None:
    """The label at this time: `idle` in a gap, and None in an ignored span."""
    span = span_at(spans, seconds)
    label = span.label if span else IDLE
    return None if label == IGNORED else label


def warn(message: str) -> None:
    """Tell the user of something in their labels that is doubtful, but does not stop the command."""
    print(message, file=sys.stderr)


def read_labels(path: Path, recordings: Sequence[str], classes: Sequence[str] | None = None) -> dict[str, list[Span]]:
    """The spans of each of `recordings`. Labels are spelt as in `classes` or, without those, in lower case."""
    by_name = defaultdict(list)
    for recording, span in read_spans(path):
        by_name[recording_key(recording)].append(span)
    wanted = {recording_key(name): name for name in recordings}
    for key in sorted(set(by_name) - set(wanted)):
        stranger = f"{by_name[key][0].where}: no bag named {key!r} was given"
        lookalike = difflib.get_close_matches(key, wanted, 1, 0.85)
        if lookalike and len(by_name[key]) <= 2 and _numbers_in(key) == _numbers_in(lookalike[0]):
            raise ValueError(f"{stranger}; is it a slip for {wanted[lookalike[0]]!r}?")
        warn(f"{stranger}, so its {len(by_name[key])} rows are left out")
    if missing := [name for key, name in wanted.items() if key not in by_name]:
        raise ValueError(f"{path} has no row for the recording {missing[0]!r}; it names {sorted(by_name)[:20]}")
    return checked({name: by_name[key] for key, name in wanted.items()}, classes)


def read_spans(path: Path) -> Iterator[tuple[str, Span]]:
    """Each row of a label file, after its recording's name. The rows are not checked against each other."""
    for line, (recording, start, end, label) in _rows(path):
        where = f"{path}, line {line}"
        if not recording:
            raise ValueError(f"{where}: the recording's name is missing")
        yield recording, Span(seconds_in(start, where), seconds_in(end, where), label, where)


def recording_key(name: str) -> str:
    """A recording's name in the form in which names are compared: canonical, and without a bag's extension."""
    return canonical(re.sub(r"\.(mcap|db3|bag)$", "", name.rstrip("/"), flags=re.IGNORECASE))


def checked(recordings: dict[str, list[Span]], classes: Sequence[str] | None = None) -> dict[str, list[Span]]:
    """The spans in order of time, with one spelling for each label. Raises ValueError for the first at fault."""
    recordings = {name: sorted(spans) for name, spans in recordings.items()}
    every = [span for spans in recordings.values() for span in spans]
    known = {canonical(name): name for name in [IDLE, IGNORED, *(classes or ())]}
    for span in every:
        if span.end_s <= span.start_s:
            raise ValueError(f"{span.where}: the end, {span.end_s:g}, is not after the start, {span.start_s:g}")
        if not canonical(span.label):
            raise ValueError(f"{span.where}: the label is missing")
        if classes is not None and canonical(span.label) not in known:
            if (name := class_named(span.label, classes)) is None:
                choices = ", ".join(dict.fromkeys(known.values()))
                raise ValueError(f"{span.where}: {span.label!r} is not one of {choices}")
            warn(f"{span.where}: {span.label!r} is taken as the model's {name!r}, which differs only by a minus sign")
            known[canonical(span.label)] = name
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
    """Refuse a rare name that is nearly a common one, as a typo. If both are common, as lock and unlock, only warn."""
    counts = Counter(canonical(span.label) for span in spans)
    first = {canonical(span.label): span for span in reversed(spans)}
    names = [name for name, _ in counts.most_common()]
    for index, name in enumerate(names):
        for common in difflib.get_close_matches(name, names[:index], 1, 0.79):
            if _numbers_in(name) != _numbers_in(common):
                continue
            report = f"{first[name].where}: {first[name].label!r} is nearly {first[common].label!r}"
            same_letters = name.replace("_", "").rstrip("s") == common.replace("_", "").rstrip("s")
            if same_letters or (counts[name] <= 2 and counts[common] >= 3 * counts[name]):
                raise ValueError(f"{report}; spell them alike or, if they are two actions, less alike")
            warn(f"{report}; they are taken as two actions")


def _numbers_in(name: str) -> list[str]:
    return re.findall(r"-?[\d.]*\d", name)


def write_labels(path: Path, rows: Iterable[Sequence[str | float]], extra_columns: Sequence[str] = ()) -> None:
    """Write a label file, atomically: one that a full disk cut short would read as having fewer events."""
    with atomically(path, sync=False) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*COLUMNS, *extra_columns], *([_cell(value) for value in row] for row in rows)])


def _cell(value: str | float) -> str:
    if not isinstance(value, str):
        return f"{value:.4f}"
    return f"'{value}" if _FORMULA.match(value) else value  # The apostrophe stops a spreadsheet from running it.


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, and its cells in the order of `COLUMNS`."""
    lines = read_text(path).replace("\0", "").splitlines(keepends=True)
    above, separator, header = _find_header(path, lines)
    if (longest := max(map(len, lines))) > MAX_LINE:
        raise ValueError(f"{path} has a line of {longest:,} characters; the limit is {MAX_LINE:,}")
    reader = csv.reader(lines[above + 1 :], delimiter=separator, skipinitialspace=True)
    number = above + 2
    try:
        for row in reader:
            last = above + 1 + reader.line_num
            # A spreadsheet quotes a note of several lines. Such a note holds no rows of the table.
            if any(_looks_like_row(line, separator) for line in lines[number:last]):
                raise ValueError(f"{path}, line {number}: a quote is left open, and takes in the rows below it")
            cells = [cell.strip() for cell in row] + [""] * len(header)
            if any(cells[len(header) :]):
                raise ValueError(f"{path}, line {number}: there are more cells than columns")
            if any(cells) and [canonical(cell) for cell in row] != header:
                yield number, [_text(cells[header.index(column)]) for column in COLUMNS]
            number = last + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {number}: {error}; is a quote left open?") from None


def _looks_like_row(line: str, separator: str) -> bool:
    cells = [cell.strip().strip('"') for cell in line.split(separator)]
    times = [cell for cell in cells if re.fullmatch(r"[\d.,]*\d", cell)]
    return len(cells) >= len(COLUMNS) and len(times) >= 2


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines of title stand above it, the separator that it shows, and its columns."""
    for above, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:MAX_LINE]], delimiter=separator, skipinitialspace=True))
            header = [canonical(cell) for cell in cells]
            if set(COLUMNS) <= set(header):
                return above, separator, header
    raise ValueError(f"{path} has no header with the columns {', '.join(COLUMNS)}")


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def seconds_in(text: str, where: str) -> float:
    """A time as people type it: with a decimal point or comma, and perhaps its unit."""
    if not text.strip():
        raise ValueError(f"{where}: a time is missing")
    try:
        seconds = float(unicodedata.normalize("NFKC", text).replace(",", ".").removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e8:
        raise ValueError(f"{where}: {text!r} is not a number of seconds from the recording's first cloud")
    return seconds
