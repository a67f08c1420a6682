"""Somewhere to write caches and logs, when the install is read-only and the user has no home."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Sequence
from pathlib import Path

# A read-only container has no /tmp to write to, but does have /dev/shm.
TEMPORARY_FOLDERS = (Path(os.environ.get("TMPDIR") or "/tmp"), Path("/dev/shm"))


def is_writable(folder: Path) -> bool:
    """Whether files can be made in the folder, which is created if need be.

    A path that begins with `~` is one whose home could not be found, and is not writable.
    """
    if str(folder).startswith("~"):
        return False
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def cache_folder() -> Path | None:
    """This package's folder in the user's cache, or else in the private one. None if neither can be written."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's raises)
    return folder if is_writable(folder := Path(home) / "fourd_perception") else private_folder()


def private_folder(parents: Sequence[Path] = TEMPORARY_FOLDERS) -> Path | None:
    """A temporary folder that outlasts the process and that only this user can enter, or None if there can be none.

    Cached machine code is run as it is found, so a folder that somebody else made or can write to is passed over.
    """
    for parent in parents:
        folder = parent / f"fourd-{os.getuid()}"
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            status = folder.lstat()
            is_private = status.st_uid == os.getuid() and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
            if stat.S_ISDIR(status.st_mode) and is_private and is_writable(folder):
                return folder
    return None
