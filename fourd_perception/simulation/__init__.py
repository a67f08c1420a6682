"""Labelled synthetic scenes, for the demo, the tests and training."""

import hashlib
from pathlib import Path

FIRST_TRAINING_SEED = 1_000_000  # Lower seeds are never trained on.


def fingerprint(*others: str) -> str:
    """Changes whenever the simulator does, or any of the other files."""
    paths = [*sorted(Path(__file__).parent.rglob("*.py")), *map(Path, others)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
