"""Where a replay's nodes and topics are: in a namespace of their own, apart from any live sensor or node."""

REPLAY_NAMESPACE = "fourd_replay"


def played(topic: str) -> str:
    """Where the player puts a bag's topic, relative to the replay's namespace."""
    return f"bag/{topic.strip('/')}"


# These names are absolute, so a namespace alone does not move them.
REPLAY_REMAPPINGS = [("/tf", played("tf")), ("/tf_static", played("tf_static")), ("/diagnostics", "diagnostics")]
