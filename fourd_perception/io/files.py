"""Reading text within limits, and writing so that neither a crash nor a second run destroys earlier results."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml


@contextlib.contextmanager
def atomically(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yields a path to write, which replaces `path` only once the block has finished."""
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        if sync:
            with partial.open("rb") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} already exists and is not an empty folder; choose another --out, or delete it")


def read_text(path: Path, limit_mb: int = 64) -> str:
    if path.stat().st_size > limit_mb << 20:
        raise ValueError(f"{path} is over the limit of {limit_mb} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from None


def read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(path, 1))
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not valid YAML: {error}") from None
