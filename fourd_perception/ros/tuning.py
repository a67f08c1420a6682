"""The transport settings that large messages need. They never override a user's own."""

import os
import shutil
from pathlib import Path

from .shared_memory import SHARED_MEMORY

PROFILE = Path(__file__).with_name("transport.xml")
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
SHARED_MEMORY_NEEDED = 512 << 20


def transport_environment() -> dict[str, str]:
    """What to add to a node's environment before ROS starts."""
    configured = any(os.environ.get(name) for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
    if configured or any(Path().glob("DEFAULT_FAST*_PROFILES.xml")) or not SHARED_MEMORY.is_dir():
        return {}
    roomy = shutil.disk_usage(SHARED_MEMORY).free >= SHARED_MEMORY_NEEDED  # A container often has only 64 MB.
    return dict.fromkeys(PROFILE_VARIABLES, str(PROFILE)) if roomy else {}
