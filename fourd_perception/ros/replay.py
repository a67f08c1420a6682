"""The `bag_player` node of `replay.launch.py`: it plays a bag and, if asked, writes a report on the node's answers."""

import threading
from pathlib import Path

from rclpy.node import Node

from ..io.bag.input import BagInput
from ..io.bag.reader import Bag
from ..io.input_settings import InputSettings
from ..system.files import require_empty
from .parameters import PERCEPTION_NODE, NodeParameters, PlayerParameters, read_parameters
from .player import Player
from .replay_names import REPLAY_NAMESPACE


def play_from_parameters(stop: threading.Event) -> int:
    """Run the node until the bag ends or `stop` is set. Returns the process's exit status."""
    node = Node("bag_player", namespace=REPLAY_NAMESPACE)
    try:
        settings = read_parameters(node, PlayerParameters)
        if not settings.bag or not settings.rate > 0 or (settings.labels and not settings.out):
            raise ValueError("set `bag` to a bag's path and `rate` above 0; `labels` needs `out`")
        source = BagInput(Bag(Path(settings.bag).expanduser()), settings.topic, read_parameters(node, InputSettings))
        player = Player(node, source, settings.rate)
        if settings.out:
            _play_and_report(node, player, settings, stop)
        else:
            player.play(stop)
        node.get_logger().info("; ".join([f"Played {len(player.sent_at)} clouds", *source.notes()]))
    except (ValueError, OSError, ImportError) as error:
        node.get_logger().error(str(error))
        return 1
    finally:
        node.destroy_node()
    return 0


def _play_and_report(node: Node, player: Player, settings: PlayerParameters, stop: threading.Event) -> None:
    # These import PyTorch, which a plain replay should not wait for.
    from ..evaluation.report import headline, write_report
    from .listener import Listener

    if player.source.settings.stamps != "header":
        raise ValueError("the live node can be scored only with stamps set to header")
    out = Path(settings.out).expanduser()
    require_empty(out)
    model = read_parameters(node, NodeParameters).model
    scored_node = node.declare_parameter("scored_node", PERCEPTION_NODE).value
    labels = Path(settings.labels).expanduser() if settings.labels else None
    card = Listener(node, player, model, labels, scored_node=scored_node).run(stop)
    scores = write_report(out, [card], "Through the live node. A dropped cloud keeps the last action that was heard.")
    node.get_logger().info(f"{headline(scores)}\nReport: {out / 'report.html'}")
