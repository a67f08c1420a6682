"""`fourd label import`: other tools' files to one folder that `--labels` takes."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..io import point_labels
from ..io.files import require_empty
from ..io.labelled_bags import ACTIONS_FILE
from ..io.labels import Span, checked, read_spans, recording_key, write_labels
from ..names import UNLABELLED
from .action_formats import READERS, file_stem
from .exported import FRAMES, Exported, exports_in
from .point_formats import read_scan_labels

POINT_SUFFIXES = (".label", ".png")


def import_labels(paths: Sequence[Path], export: Path | None, classes: Path | None, out: Path) -> str:
    """Each path is a file, or a folder of them. Returns what was found."""
    require_empty(out)
    finder = _Finder(export)
    files = [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
    scans = [file for file in files if file.suffix.lower() in POINT_SUFFIXES]
    spans = _read_actions([file for file in files if file.suffix.lower() not in POINT_SUFFIXES], finder)
    out.mkdir(parents=True, exist_ok=True)
    try:
        found = [_write_points(scans, finder, classes, out / point_labels.FOLDER)] if scans else []
    except BaseException:
        shutil.rmtree(out / point_labels.FOLDER, ignore_errors=True)
        raise
    if spans:
        write_labels(out / ACTIONS_FILE, [(name, *span[:3]) for name, own in spans.items() for span in own])
        labels = [span.label for own in spans.values() for span in own]
        counts = ", ".join(f"{label} {labels.count(label)}" for label in sorted(set(labels)))
        found.append(f"Events in {len(spans)} recordings: {counts}")
    return "\n".join(found)


class _Finder:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.exports = {recording_key(export.name): export for export in exports_in(folder)} if folder else {}

    def __call__(self, names: list[str], where: str) -> Exported:
        if not self.exports:
            raise ValueError(f"{where}: give --export, the folder from `fourd label export` that this was made on")
        for name in [*map(file_stem, names), *names]:
            # Label Studio puts a hash before the name of an upload.
            for key in map(recording_key, (name, re.sub(r"^[0-9a-f]{8}-", "", name))):
                if key in self.exports:
                    return self.exports[key]
        known = ", ".join(export.name for export in self.exports.values())
        raise ValueError(f"{where}: {names[0] if names else ''!r} names none of the exported recordings, {known}")


def _read_actions(paths: list[Path], find: _Finder) -> dict[str, list[Span]]:
    spans, spellings = defaultdict(list), dict[str, str]()
    for path in paths:
        reader = READERS.get(path.suffix.lower())
        rows = list(reader(path, find) if reader else read_spans(path))
        if not rows:
            raise ValueError(f"{path} holds no labels")
        for name, span in rows:
            name = find([name], span.where).name if find.exports else spellings.setdefault(recording_key(name), name)
            spans[name].append(span)
    return checked(spans)


def _files_in(folder: Path) -> list[Path]:
    """Its point labels or, if it has none, its files of actions."""
    files = [path for path in sorted(folder.rglob("*")) if path.parent.name != "image_2" and path.name[0] != "."]
    scans = [path for path in files if path.suffix.lower() in POINT_SUFFIXES]
    actions = [path for path in files if path.suffix.lower() in (".csv", *READERS) and path.name != "mapping.txt"]
    if not scans and (not actions or any(path.name == FRAMES for path in actions)):
        raise FileNotFoundError(f"{folder} holds no .label files, no .png masks and no files of actions")
    return scans or actions


def _write_points(files: list[Path], find: _Finder, classes: Path | None, out: Path) -> str:
    exports = [
        next(iter(find.exports.values()))
        if len(find.exports) == 1
        else find([parent.name for parent in path.resolve().parents[:2]], str(path))
        for path in files
    ]
    classes = classes or (find.folder or Path()) / point_labels.CLASSES
    numbered = point_labels.read_classes(classes)
    names, stamps = (
        [UNLABELLED, *dict.fromkeys(numbered.values())],
        {export: export.scan_stamps() for export in set(exports)},
    )
    table, counts = np.full(1 << 16, -1), np.zeros(len(names), int)
    table[[0, *numbered]] = [0, *map(names.index, numbered.values())]
    for path, export in zip(files, exports, strict=True):
        numbers = read_scan_labels(path, export)
        if ((labels := table[numbers]) < 0).any():
            raise ValueError(f"{path} uses the class number {numbers[labels < 0][0]}, which {classes} does not name")
        target = point_labels.label_path(out, export.name, stamps[export][int(path.stem)])
        if target.exists():
            raise ValueError(f"{path} labels a scan that another of these files labels too; give only one folder")
        if labels.any():
            target.parent.mkdir(parents=True, exist_ok=True)
            labels.astype(np.uint8).tofile(target)
            counts += np.bincount(labels, minlength=len(names))
    if not counts.any():
        raise ValueError(f"no point is labelled in {files[0].parent}")
    point_labels.write_classes(out / point_labels.CLASSES, names)
    return f"Points in {len(files)} scans: " + ", ".join(f"{n} {c:,}" for n, c in zip(names, counts, strict=True))
