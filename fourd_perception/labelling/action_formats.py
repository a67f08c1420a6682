"""Actions as other tools export them: ELAN, Label Studio and MS-TCN. All are timed by the exported video."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from ..evaluation.metrics import runs
from ..io.files import read_text
from ..io.labels import Span, canonical, seconds_in
from ..names import IDLE
from .exported import Exported

Find = Callable[[list[str], str], Exported]  # from the names that a file goes by, and where it stands, to its export
Spans = Iterator[tuple[str, Span]]
BACKGROUND_NAMES = ("background", "sil")  # what MS-TCN's data sets call idle


def read_elan(path: Path, find: Find) -> Spans:
    """Tiers that refer to another, such as comments, are left out."""
    text = read_text(path)
    if "<!ENTITY" in text:
        raise ValueError(f"{path} defines XML entities, which ELAN never does")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"{path} is not whole XML: {error}") from None
    media = [item.attrib for item in root.iter("MEDIA_DESCRIPTOR")]
    export = find([*(item.get("MEDIA_URL", "") for item in media), path.name], str(path))
    origin_ms = seconds_in(media[0].get("TIME_ORIGIN", "0") if media else "0", f"{path}, TIME_ORIGIN")
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    for note in root.iter("ALIGNABLE_ANNOTATION"):
        where, times = (
            f"{path}, annotation {note.get('ANNOTATION_ID')}",
            [slots.get(note.get(f"TIME_SLOT_REF{n}")) for n in (1, 2)],
        )
        if None in times:
            raise ValueError(f"{where}: it is not aligned with the video; drag its ends in ELAN")
        start, end = (export.at_video_time((seconds_in(time or "", where) + origin_ms) / 1000) for time in times)
        yield export.name, Span(start, end, (note.findtext("ANNOTATION_VALUE") or "").strip(), where)


def read_label_studio(path: Path, find: Find) -> Spans:
    """Its frames count from 1, and a range includes its last."""
    try:
        tasks = json.loads(read_text(path))
        for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
            where = f"{path}, task {task.get('id', number)}"
            export = find(
                [name for name in [*task["data"].values(), task.get("file_upload")] if isinstance(name, str)], where
            )
            done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
            done = [annotation for annotation in done if annotation.get("ground_truth")] or done
            if len(done) > 1:
                raise ValueError(
                    f"{where} has {len(done)} annotations; mark one as the ground truth, or delete the rest"
                )
            for region in (region for annotation in done for region in annotation["result"]):
                if "timelinelabels" in region.get("value", ()):
                    yield from _regions(region["value"], export, f"{where}, region {region.get('id')}")
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not whole JSON: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not Label Studio's JSON export (nor will JSON-MIN do): {error!r}") from None


def _regions(value: dict, export: Exported, where: str) -> Spans:
    for frames in value["ranges"]:
        first, last = (_frame_number(frames[key], where) for key in ("start", "end"))
        if not 0 <= first <= last <= export.frames + 1:
            raise ValueError(f"{where}: the video has {export.frames} frames, not {last}; use its label_studio.xml")
        for label in value["timelinelabels"] or [""]:
            yield (
                export.name,
                Span(export.at_frame(max(first - 1, 0)), export.at_frame(min(last, export.frames)), str(label), where),
            )


def _frame_number(value: object, where: str) -> int:
    if not re.fullmatch(r"\d{1,9}(\.0*)?", str(value).strip()):
        raise ValueError(f"{where}: {value!r} is not a frame's number")
    return int(float(str(value)))


def read_text_export(path: Path, find: Find) -> Spans:
    """MS-TCN's name for each frame, or ELAN's tab-delimited rows."""
    export = find([path.name], str(path))
    lines = [(number, line) for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]
    if any("\t" in line.strip() for _, line in lines):
        yield from _elan_rows(path, lines, export)
        return
    if lines and lines[0][1].startswith("#"):  # Predictions have a heading, and then all names on one line.
        lines = lines[1:]
    if len(lines) == 1:
        lines = [(lines[0][0], name) for name in lines[0][1].split()]
    if len(lines) != export.frames:
        raise ValueError(f"{path} has {len(lines)} names, and needs one for each of the video's {export.frames} frames")
    for label, start, end in runs([canonical(line) for _, line in lines]):
        where, label = f"{path}, line {lines[start][0]}", IDLE if label in BACKGROUND_NAMES else label
        yield export.name, Span(export.at_frame(start), export.at_frame(end), label, where)


def _elan_rows(path: Path, lines: list[tuple[int, str]], export: Exported) -> Spans:
    """Which columns there are depends on tick boxes. The value comes last, and the start and end first of the times."""
    for number, line in lines:
        cells, where = [cell.strip(' "') for cell in line.split("\t")], f"{path}, line {number}"
        clocks = [cell for cell in cells if re.fullmatch(r"\d+:\d\d:\d\d[.,]\d+", cell)]
        times = clocks or [cell for cell in cells if re.fullmatch(r"\d+[.,]\d+", cell)]
        if len(times) < 2:
            if any(cell.isdigit() for cell in cells):
                raise ValueError(f"{where}: export times as ss.msec or hh:mm:ss.ms, or import the .eaf file")
            continue  # a header, or a line about the media
        start, end = (
            export.at_video_time(
                sum(60**place * seconds_in(part, where) for place, part in enumerate(time.split(":")[::-1]))
            )
            for time in times[:2]
        )
        last = max(index for index, cell in enumerate(cells) if re.fullmatch(r"[\d:]+[.,]\d+", cell))
        for label in [cell for cell in cells[last + 1 :] if cell] or [""]:
            yield export.name, Span(start, end, label, where)


def file_stem(name: str) -> str:
    return re.split(r"[/\\=]", unquote(name))[-1].rpartition(".")[0]


READERS = {".eaf": read_elan, ".json": read_label_studio, ".txt": read_text_export}
