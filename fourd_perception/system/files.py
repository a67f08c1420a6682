"""Reading text within limits, and writing so that neither a crash nor a second run destroys earlier results."""

import contextlib
import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
    except OSError as error:
        if error.errno in NO_ROOM:  # A failed write does not say which file it was to.
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)


def require_empty(folder: Path) -> None:
    """Raise FileExistsError unless the folder is new or empty, so that no earlier result is overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} already exists and is not an empty folder; choose another --out, or delete it")


@contextlib.contextmanager
def whole_folder(folder: Path) -> Iterator[None]:
    """For a block that fills a new or empty folder. If the block fails, what it wrote is removed again."""
    require_empty(folder)
    existed = folder.exists()
    try:
        yield
    except BaseException:
        for path in list(folder.iterdir()) if existed else [folder]:
            if path.is_file():
                path.unlink()
            else:
                shutil.rmtree(path, ignore_errors=True)
        raise


def no_room_message(error: BaseException, folder: Path | None) -> str | None:
    """One line for a write that failed for lack of space, or None for any other error. `folder` was being written."""
    if isinstance(error, sqlite3.OperationalError) and "disk" in str(error):
        return f"cannot write {folder}: {error}"
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        target = error.filename or folder or "a temporary file"
        return f"cannot write {target}: {os.strerror(error.errno)}"
    return None


def read_text(path: Path, limit_mb: int = 64) -> str:
    """A UTF-8 file's text. Raises ValueError, with the fix, if it is too large or in another encoding."""
    if path.stat().st_size > limit_mb << 20:
        raise ValueError(f"{path} is over the limit of {limit_mb} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from None


def read_yaml(path: Path) -> Any:
    """A YAML file's content. Raises ValueError, with the file's name, if it cannot be parsed."""
    try:
        return yaml.safe_load(read_text(path, 1))
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not valid YAML: {error}") from None
