"""Keeps the demo and the tests away from any robot on the network, and from other ROS programs on this machine."""

import os


def isolate() -> None:
    """Limit discovery to this machine, in a domain of this process's own. Call it before ROS starts."""
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
