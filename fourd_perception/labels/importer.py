"""`fourd label import`: other tools' files to one folder that `--labels` takes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..system.files import read_text, whole_folder
from ..types import UNLABELLED
from . import point_labels
from .elan import read_eaf, read_tab_delimited
from .exported import FRAMES, SCANS, Exported, Finder, Spans
from .label_file import Span, checked, read_spans, recording_key, warn, write_labels
from .label_studio import read_label_studio
from .label_times import check_times
from .labelled_bags import ACTIONS_FILE
from .ms_tcn import read_frame_names
from .point_formats import read_scan_labels

POINT_SUFFIXES = (".label", ".png")
ACTION_SUFFIXES = (".csv", ".eaf", ".json", ".txt")
# What an export holds besides labels, and what the tools add to it.
NOT_LABELS = (
    FRAMES,
    SCANS,
    point_labels.CLASSES,
    "calib.txt",
    "poses.txt",
    "times.txt",
    "instances.txt",
    "mapping.txt",
)


def import_labels(
    paths: Sequence[Path], export: Path | None, classes: Path | None, out: Path, tiers: Sequence[str] = ()
) -> str:
    """Convert label files, and folders of them, into `out`. Returns a summary of what was found.

    `export` is the folder that they were made on, `classes` names the point classes, and `tiers` chooses among ELAN's.
    """
    with whole_folder(out):
        find = Finder(export)
        found = [file for path in paths for file in (_files_in(path, find, tiers) if path.is_dir() else [path])]
        files = list({file.resolve(): file for file in found}.values())
        scans = [file for file in files if file.suffix.lower() in POINT_SUFFIXES]
        spans = _read_actions([file for file in files if file.suffix.lower() not in POINT_SUFFIXES], find, tiers)
        out.mkdir(parents=True, exist_ok=True)
        summary = [_write_points(scans, find, classes, out / point_labels.FOLDER)] if scans else []
        if spans:
            write_labels(out / ACTIONS_FILE, [(name, *span[:3]) for name, own in spans.items() for span in own])
            counts = Counter(span.label for own in spans.values() for span in own)
            listing = ", ".join(f"{label} {count}" for label, count in sorted(counts.items()))
            summary.append(f"Events in {len(spans)} recordings: {listing}")
    return "\n".join(summary)


def _read_actions(paths: list[Path], find: Finder, tiers: Sequence[str]) -> dict[str, list[Span]]:
    """Each recording's spans. Any other file overrides the export's own labels.csv, which began as a model's."""
    spans: dict[str, list[Span]] = defaultdict(list)
    drafts: dict[str, list[Span]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for path in paths:
        if not (rows := list(_read(path, find, tiers))):
            raise ValueError(f"{path} holds no labels")
        is_draft = find.folder is not None and path.resolve() == (find.folder / ACTIONS_FILE).resolve()
        for name, span in rows:
            name = find([name], span.where).name if find.exports else spellings.setdefault(recording_key(name), name)
            (drafts if is_draft else spans)[name].append(span)
    for name in sorted(drafts.keys() & spans.keys()):
        warn(f"{drafts[name][0].where}: its rows for {name} are left out, as {spans[name][0].where} labels that too")
    recordings = checked(drafts | spans)
    for export in find.exports.values():
        check_times(export.name, recordings.get(export.name, ()), export.frame_seconds())
    return recordings


def _read(path: Path, find: Finder, tiers: Sequence[str]) -> Spans:
    suffix = path.suffix.lower()
    if suffix == ".eaf":
        return read_eaf(path, find, tiers)
    if suffix == ".json":
        return read_label_studio(path, find)
    text = read_text(path)
    if suffix != ".txt" or re.search(r"\bstart_s\b", text, re.IGNORECASE):
        return read_spans(path)  # A spreadsheet saves the label file as .txt when it is to have tabs.
    if any("\t" in line.strip() for line in text.splitlines()):
        return read_tab_delimited(path, find, tiers)
    return read_frame_names(path, find)


def _files_in(folder: Path, find: Finder, tiers: Sequence[str]) -> list[Path]:
    """Its point labels and its files of actions."""
    files = [path for path in sorted(folder.rglob("*")) if path.parent.name != "image_2" and path.name[0] != "."]
    scans = [path for path in files if path.suffix.lower() in POINT_SUFFIXES]
    actions = [path for path in files if path.suffix.lower() in ACTION_SUFFIXES and path.name not in NOT_LABELS]
    if scans or any(path.name == FRAMES for path in files):
        actions = [path for path in actions if _holds_actions(path, find, tiers)]
    if not scans and not actions:
        raise FileNotFoundError(f"{folder} holds no .label files, no .png masks and no files of actions")
    return scans + actions


def _holds_actions(path: Path, find: Finder, tiers: Sequence[str]) -> bool:
    """Whether a file has actions. Among scans there may also be notes, tools' settings and an empty labels.csv."""
    if path.suffix.lower() == ".eaf":
        return True
    try:
        return bool(list(_read(path, find, tiers)))
    except ValueError as error:
        if path.name == ACTIONS_FILE:
            raise
        warn(f"{path} is left out: {error}")
        return False


def _export_of(path: Path, find: Finder) -> Exported:
    """With several recordings, a file of point labels is in a folder named after its own, or one level below that."""
    if len(find.exports) == 1:
        return next(iter(find.exports.values()))
    return find([parent.name for parent in path.resolve().parents[:2]], str(path))


def _write_points(files: list[Path], find: Finder, classes: Path | None, out: Path) -> str:
    exports = [_export_of(path, find) for path in files]
    stamps = {export: export.scan_stamps() for export in set(exports)}
    classes = classes or (find.folder or Path()) / point_labels.CLASSES
    numbered = point_labels.read_classes(classes)
    names = [UNLABELLED, *dict.fromkeys(numbered.values())]
    table = np.full(1 << 16, -1)  # from the user's class numbers to places in `names`
    table[[0, *numbered]] = [0, *map(names.index, numbered.values())]
    counts = np.zeros(len(names), int)
    for path, export in zip(files, exports, strict=True):
        numbers = read_scan_labels(path, export)
        if ((labels := table[numbers]) < 0).any():
            raise ValueError(f"{path} uses the class number {numbers[labels < 0][0]}, which {classes} does not name")
        target = point_labels.label_path(out, export.name, stamps[export][int(path.stem)])
        if target.exists():
            raise ValueError(f"{path} labels a scan that another of these files labels too; give only one folder")
        if labels.any():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(labels.astype(np.uint8).tobytes())
            counts += np.bincount(labels, minlength=len(names))
    if not counts.any():
        raise ValueError(f"no point is labelled in {files[0].parent}")
    point_labels.write_classes(out / point_labels.CLASSES, names)
    return f"Points in {len(files)} scans: " + ", ".join(f"{n} {c:,}" for n, c in zip(names, counts, strict=True))
