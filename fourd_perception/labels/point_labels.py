"""A folder of point labels: `classes.txt`, and `<recording>/<stamp>.label` with a byte for each return in a cloud."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..frontend.suitability import returns
from ..system.files import read_text
from ..types import UNLABELLED
from .label_file import MAX_CLASSES, MAX_LINE, SEPARATORS, canonical

FOLDER, CLASSES = "points", "classes.txt"
NUMBER_HEADINGS = ("id", "number", "index", "class_id", "label_id")
NAME_HEADINGS = ("name", "class_name", "class", "label")
_NUMBERED = re.compile(r'"?(?P<number>\d{1,5})(\.0+)?"?(?P<rest>([\s,;|:=)]|\.(?!\d)).*)')
_COMMENT = re.compile(r"#(?![0-9a-fA-F]{6}[,;|\t])")  # A row may begin with its colour.
_COLOUR = r"#[0-9a-fA-F]{3,8}|[(\[]?\d{1,3}[, ]+\d{1,3}[, ]+\d{1,3}[)\]]?"


def read_classes(path: Path) -> dict[int, str]:
    """A file of class names, by number. The number 0 means unlabelled, and several numbers may share a name."""
    classes: dict[int, str] = {}
    for line, text in _lines(path):
        found = _NUMBERED.fullmatch(text)
        if not found and not classes and not text.lstrip('"')[:1].isdigit():
            continue  # a title or a header
        name = canonical(_name_in(found["rest"])) if found else ""
        if not found or not name or int(found["number"]) in classes or int(found["number"]) > 0xFFFF:
            raise ValueError(f"{path}, line {line}: expected a number under 65536, not used before, and a class's name")
        classes[int(found["number"])] = name
    classes = {number: name for number, name in classes.items() if number and name not in (UNLABELLED, "unlabeled")}
    if not 0 < len(set(classes.values())) <= MAX_CLASSES:
        raise ValueError(f"{path} should name 1 to {MAX_CLASSES} classes, a line each, as in `1 table`")
    return classes


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold something. Under a header that names its columns, each is put as `number name`."""
    columns: tuple[str, int, int] | None = None
    for line, text in enumerate(read_text(path, 1).replace("\0", "").splitlines(), 1):
        text = text.strip(" ")
        if not text.strip(f' "{SEPARATORS}') or _COMMENT.match(text):
            continue
        if columns and columns[0] in text and _header_columns(text) is None:
            separator, number, name = columns
            cells = _cells(text, separator) + [""] * max(number, name)
            text = f"{cells[number]} {cells[name]}"
        columns = columns or _header_columns(text)
        yield line, text.strip()


def _header_columns(text: str) -> tuple[str, int, int] | None:
    """If this is a header: its separator, and which columns hold the number and the name."""
    for separator in SEPARATORS:
        headings = [canonical(cell) for cell in _cells(text, separator)]
        numbers = [headings.index(heading) for heading in NUMBER_HEADINGS if heading in headings]
        names = [headings.index(heading) for heading in NAME_HEADINGS if heading in headings]
        if numbers and names:
            return separator, numbers[0], names[0]
    return None


def _cells(text: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text[:MAX_LINE]], delimiter=separator, skipinitialspace=True))]


def _name_in(rest: str) -> str:
    """The name in what follows a class's number, without the colour or other columns that may come with it."""
    separator = rest.lstrip(" ")[:1]
    if separator and separator in SEPARATORS:
        names = [cell for cell in _cells(rest, separator) if cell and not re.fullmatch(_COLOUR, cell)]
        return names[0] if names else ""
    name = re.sub(r"^(\s*[.):=]|\s+[-\u2013](?=\s))", "", rest, count=1)
    name = re.sub(rf"\s({_COLOUR}|#\s.*)$", "", name)
    return name.strip(' \t",;')


def write_classes(path: Path, names: list[str]) -> None:
    """Write a line with each name and its number. `names` begins with `unlabelled`."""
    path.write_text("".join(f"{number} {name}\n" for number, name in enumerate(names)), encoding="utf-8")


class PointLabels:
    """The point labels that `fourd label import` wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder, numbered = folder, read_classes(folder / CLASSES)
        self.classes = tuple(numbered.get(number, UNLABELLED) for number in range(max(numbered) + 1))

    def covers(self, recording: str) -> bool:
        """Whether any of this recording's clouds is labelled."""
        return (self.folder / recording).is_dir()

    def read(self, recording: str, stamp_ns: int, points: np.ndarray) -> np.ndarray | None:
        """(N,) labels for a cloud's points, or None if it has none. Raises ValueError if they do not fit it."""
        if not (path := label_path(self.folder, recording, stamp_ns)).exists():
            return None
        stored, is_return = np.fromfile(path, np.uint8), returns(points)
        if len(stored) != np.count_nonzero(is_return) or stored.max(initial=0) >= len(self.classes):
            raise ValueError(f"{path} does not fit its cloud; was it exported from another topic?")
        labels = np.zeros(len(points), np.uint8)
        labels[is_return] = stored
        return labels


def label_path(folder: Path, recording: str, stamp_ns: int) -> Path:
    """Where one cloud's labels are kept."""
    return folder / recording / f"{stamp_ns}.label"
