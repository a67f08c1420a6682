"""Actions from ELAN: its own `.eaf` files, and its tab-delimited text."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ..system.files import read_text
from .exported import Exported, Finder, Spans
from .label_file import ROUNDING_S, Span, canonical, seconds_in, warn

CLOCK = re.compile(r"\d+:\d\d:\d\d([.,]\d+)?")
DECIMAL = re.compile(r"\d*[.,]\d+")
TIME = re.compile(r"\d[\d:]*([.,]\d+)?|[.,]\d+")  # in any of ELAN's formats
TIME_HEADING = re.compile(r"(begin time|end time|duration)\b", re.IGNORECASE)


class Annotation(NamedTuple):
    """One of ELAN's annotations, with the exported recording that it was made on."""

    export: Exported
    tier: str
    start_s: float  # in the video
    end_s: float
    value: str
    where: str


def read_eaf(path: Path, find: Finder, tiers: Sequence[str] = ()) -> Spans:
    """The annotations of the named `tiers`, or else of every tier that is not another's child."""
    root = _parse_xml(path)
    media = [item.attrib for item in root.iter("MEDIA_DESCRIPTOR")]
    export = find([*(item.get("MEDIA_URL", "") for item in media), path.name], str(path))
    origin_ms = seconds_in(media[0].get("TIME_ORIGIN", "0") if media else "0", f"{path}, TIME_ORIGIN")
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    by_id = {note.get("ANNOTATION_ID"): note for note in root.iterfind("TIER/ANNOTATION/*")}
    by_name = {tier.get("TIER_ID", ""): tier for tier in root.iter("TIER")}
    if tiers:
        chosen = _chosen(by_name, tiers, path)
    else:
        chosen = [name for name, tier in by_name.items() if not tier.get("PARENT_REF") and _is_timed(tier)]
        if skipped := [name for name, tier in by_name.items() if name not in chosen and len(tier)]:
            warn(f"{path}: the child tiers {', '.join(map(repr, skipped))} are left out; --tier can choose one")
    annotations = []
    for name in chosen:
        for note in by_name[name].iterfind("ANNOTATION/*"):
            value = (note.findtext("ANNOTATION_VALUE") or "").strip()
            timed = by_id.get(note.get("ANNOTATION_REF"), note)  # One that refers to another has that one's times.
            times = [slots.get(timed.get(f"TIME_SLOT_REF{end}")) for end in (1, 2)]
            known = [(seconds_in(time, f"{path}, tier {name!r}") + origin_ms) / 1000 for time in times if time]
            where = f"{path}, tier {name!r}" + (f" at {known[0]:.3f} s" if known else "")
            if len(known) < 2:
                raise ValueError(f"{where}: {value!r} is not aligned with the video; drag its ends in ELAN")
            annotations.append(Annotation(export, name, known[0], known[1], value, where))
    return _spans(annotations)


def _parse_xml(path: Path) -> ElementTree.Element:
    text = read_text(path)
    if "<!ENTITY" in text:
        raise ValueError(f"{path} defines XML entities, which ELAN never does")
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"{path} is not whole XML: {error}") from None


def _is_timed(tier: ElementTree.Element) -> bool:
    return tier.find("ANNOTATION/ALIGNABLE_ANNOTATION") is not None


def read_tab_delimited(path: Path, find: Finder, tiers: Sequence[str] = ()) -> Spans:
    """The annotations in ELAN's tab-delimited export.

    Its columns depend on what the user ticked: the tier and the participant, times in several formats, the values, and
    the file's name. So they are recognised by their content.
    """
    lines = read_text(path).splitlines()
    headings: list[str] = []
    annotations = []
    in_seconds = any(DECIMAL.fullmatch(cell) or CLOCK.fullmatch(cell) for line in lines for cell in _cells(line))
    for number, line in enumerate(lines, 1):
        cells = _cells(line)
        where = f"{path}, line {number}"
        if any(TIME_HEADING.match(cell) for cell in cells) and not any(map(TIME.fullmatch, cells)):
            headings = cells
            continue
        files = [cell for cell in cells if cell.lower().endswith(".eaf")]
        cells = cells[: cells.index(files[0])] if files else cells
        columns = _time_columns(cells, headings)
        if not columns:
            continue  # a title, or a line about the media
        times = _start_and_end([cells[column] for column in columns], where) if in_seconds else None
        if times is None:
            raise ValueError(f"{where}: export times as ss.msec or hh:mm:ss.ms, or import the .eaf file")
        if times[1] <= times[0]:
            raise ValueError(f"{where}: a time is missing or mistyped, as no start and later end are among {cells}")
        export = find(files or [path.name], where)
        values = [column for column in range(columns[-1] + 1, len(cells)) if cells[column]]
        if not values:
            raise ValueError(f"{where}: the label is missing")
        for column in values:
            # A row begins with its tier, unless each tier has a column.
            tier = cells[0] if columns[0] > 0 else "".join(headings[column : column + 1])
            annotations.append(Annotation(export, tier, *times, cells[column], where))
    if tiers:
        chosen = _chosen(dict.fromkeys(note.tier for note in annotations), tiers, path)
        annotations = [note for note in annotations if note.tier in chosen]
    return _spans(annotations)


def _cells(line: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split("\t")]


def _time_columns(cells: list[str], headings: list[str]) -> list[int]:
    """The run of columns that hold times. There are none in a line that is not a row of the table."""
    timed = [bool(TIME.fullmatch(cell)) for cell in cells]
    first = next((column for column, pair in enumerate(pairwise(timed)) if all(pair)), None)
    if first is None:
        # A row with one time that is mistyped must not pass for a title.
        return [column for column, is_time in enumerate(timed) if is_time] if len(cells) > 2 else []
    if headings:
        return [column for column, name in enumerate(headings[: len(cells)]) if TIME_HEADING.match(name)]
    # The last cell is a value, even if it is a number.
    end = next((column for column in range(first, len(cells)) if not timed[column]), len(cells) - 1)
    return list(range(first, end))


def _start_and_end(times: list[str], where: str) -> tuple[float, float] | None:
    """From the start, the end and perhaps the duration, each in one format or in several."""
    if len(clocks := [time for time in times if CLOCK.fullmatch(time)]) >= 2:
        return _clock_seconds(clocks[0], where), _clock_seconds(clocks[1], where)
    seconds: list[float] = []
    for time in (time for time in times if ":" not in time):
        number = seconds_in(time, where)
        again_in_ms = time.isdigit() and seconds and 0 < number == round(seconds[-1] * 1000)
        if not again_in_ms:
            seconds.append(number)
    if len(seconds) == 2:
        return seconds[0], seconds[1]
    # A spreadsheet saves 2.000 as 2, and a participant may be a number too. So look for three numbers that are a
    # start, an end and the duration between them.
    if len(seconds) > 2 and abs(seconds[-3] + seconds[-1] - seconds[-2]) <= 2 * ROUNDING_S:
        return seconds[-3], seconds[-2]
    decimals = [seconds_in(time, where) for time in times if DECIMAL.fullmatch(time)]
    return (decimals[0], decimals[1]) if len(decimals) >= 2 else None


def _clock_seconds(clock: str, where: str) -> float:
    hours, minutes, seconds = (seconds_in(part, where) for part in clock.split(":"))
    return 3600 * hours + 60 * minutes + seconds


def _chosen(present: Iterable[str], wanted: Sequence[str], path: Path) -> list[str]:
    names = list(present)
    keys = {canonical(name) for name in wanted}
    if not (chosen := [name for name in names if canonical(name) in keys]):
        raise ValueError(f"{path} has no tier {' or '.join(map(repr, wanted))}; its tiers are {', '.join(names)}")
    return chosen


def _spans(annotations: list[Annotation]) -> Spans:
    """One timeline from all tiers. They may take turns, as with a tier for each action, but may not overlap."""
    ordered = sorted(annotations, key=lambda note: (note.export.name, note.start_s))
    for earlier, later in pairwise(ordered):
        if later.export is earlier.export and later.tier != earlier.tier and later.start_s < earlier.end_s - ROUNDING_S:
            raise ValueError(
                f"{later.where}: the tiers {earlier.tier!r} and {later.tier!r} overlap; "
                "name the one that holds the actions with --tier"
            )
    for note in ordered:
        start, end = note.export.at_video_time(note.start_s), note.export.at_video_time(note.end_s)
        yield note.export.name, Span(start, end, note.value, note.where)
