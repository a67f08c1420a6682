"""Reclaims the shared memory that Fast DDS leaves behind when a process is killed."""

import contextlib
import fcntl
import os
import re
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")
SEGMENT_NAME = re.compile(r"fast(rtps|dds)_[0-9a-f]{16}")


def remove_orphaned_segments(folder: Path = SHARED_MEMORY) -> None:
    """Delete this user's Fast DDS segments whose processes have died."""
    for segment in folder.glob("fast*"):
        lock = segment.with_name(f"{segment.name}_el")
        with contextlib.suppress(OSError):  # Another node may be doing the same.
            if SEGMENT_NAME.fullmatch(segment.name) and segment.lstat().st_uid == os.getuid() and not _is_held(lock):
                segment.unlink()
                lock.unlink(missing_ok=True)


def _is_held(lock: Path) -> bool:
    """A process takes this lock before it makes its segment, and holds it for as long as the segment is in use."""
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:  # A peer that finds the lock free deletes it, and leaves the segment.
        return False
    return False
