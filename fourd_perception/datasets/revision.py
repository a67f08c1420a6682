"""Telling when prepared frames are out of date."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..simulation import fingerprint
from .dataset import Dataset

PACKAGE = Path(__file__).parents[1]
READERS = ("datasets/*.py", "io/**/*.py", "labels/*.py")  # and the simulator, in `fingerprint`
DATA_SUFFIXES = (".bin", ".h5", ".label", ".mat", ".png", ".txt")
DEEPEST = 5  # as in dataset/sequences/00/labels/000000.label


def with_revision(dataset: Dataset, folders: Iterable[Path] = ()) -> Dataset:
    """The data set, with a `source` that changes with the code that reads it and with the files in `folders`."""
    code = fingerprint(*(str(path) for pattern in READERS for path in sorted(PACKAGE.glob(pattern))))
    files = [path for folder in folders for path in _data_files(folder)]
    return replace(dataset, origin=dataset.source, source=f"{dataset.source} {code} {files_digest(files)}")


def files_digest(files: Iterable[Path]) -> str:
    """Changes when any of the files is written, without reading them."""
    digest = hashlib.sha256()
    for file in files:
        status = file.stat()
        digest.update(repr((str(file), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def _data_files(folder: Path) -> list[Path]:
    # Data sets are often put together from links to folders, which `rglob` does not follow.
    paths = (path for depth in range(DEEPEST) for path in folder.resolve().glob("*/" * depth + "*"))
    return sorted(path for path in paths if path.suffix in DATA_SUFFIXES and path.is_file())
