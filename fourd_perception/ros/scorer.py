"""Scores the live node as an ordinary subscriber: all that the report says of the model came over DDS."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fourd_msgs.msg import ActionSegment, ActionState
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from ..evaluation.report import headline, write_report
from ..evaluation.scorecard import Scorecard
from ..frontend.front_end import upright_rotation
from ..io.pointcloud import read_field, stamp_ns, to_ns
from ..labels.labelled_bags import Truth, bag_recording
from ..model.checkpoint import load_model
from ..system.files import require_empty
from ..types import Segment
from .outputs import RECENT_SEGMENTS
from .parameters import PERCEPTION_NODE, NodeParameters, PlayerParameters, read_parameters
from .player import SETTLE_S, Player


def score_from_parameters(node: Node, player: Player, settings: PlayerParameters, stop: threading.Event) -> None:
    if player.source.settings.stamps != "header":
        raise ValueError("the live node can be scored only with stamps set to header")
    require_empty(out := Path(settings.out).expanduser())
    model = read_parameters(node, NodeParameters).model
    scored_node = node.declare_parameter("scored_node", PERCEPTION_NODE).value
    labels = Path(settings.labels).expanduser() if settings.labels else None
    card = Scorer(node, player, model, labels, scored_node=scored_node).run(stop)
    scores = write_report(out, [card], "Through the live node. A dropped cloud keeps the last action that was heard.")
    node.get_logger().info(f"{headline(scores)}\nReport: {out / 'report.html'}")


class Scorer:
    """Plays a bag to `scored_node`, which is in the same namespace as `node`, and scores its answers."""

    def __init__(
        self,
        node: Node,
        player: Player,
        model: str,
        labels: Path | None,
        on_segment: Callable[[Segment], object] = id,
        scored_node: str = PERCEPTION_NODE,
    ) -> None:
        description, self._node, self._player = load_model(model)[0], node, player
        recording = bag_recording(player.source, Truth(labels, [player.source.bag], description.action_classes))
        self.card, self._truth = Scorecard(recording.name, description, recording.point_classes), recording.frames()
        self._actions: dict[int, str] = {}
        self._clouds: list[tuple[PointCloud2, float]] = []
        self._segments, self._on_segment = list[Segment](), on_segment
        node.create_subscription(PointCloud2, f"{scored_node}/labeled_cloud", self._hear_cloud, 10)
        node.create_subscription(ActionState, f"{scored_node}/action", self._hear_action, 100)
        node.create_subscription(ActionSegment, f"{scored_node}/action_segments", self._hear_segment, RECENT_SEGMENTS)
        self._reset = node.create_client(Trigger, f"{scored_node}/reset")

    def run(self, stop: threading.Event) -> Scorecard:
        executor, playing = SingleThreadedExecutor(), threading.Thread(target=self._player.play, args=(stop,))
        executor.add_node(self._node)
        playing.start()
        try:
            while playing.is_alive():
                executor.spin_once(0.1)
        except BaseException:
            stop.set()
            raise
        finally:
            playing.join()
        executor.spin_until_future_complete(self._reset.call_async(Trigger.Request()), 5)  # for the last segments
        deadline = time.monotonic() + SETTLE_S
        while time.monotonic() < deadline:
            executor.spin_once(0.05)
        if not stop.is_set():
            self._skip_to(None)
        self.card.add_segments(self._segments)
        return self.card

    def _hear_cloud(self, cloud: PointCloud2) -> None:
        self._clouds.append((cloud, time.monotonic()))
        self._score()

    def _hear_action(self, action: ActionState) -> None:
        self._actions[stamp_ns(action)] = action.label
        self._score()

    def _hear_segment(self, message: ActionSegment) -> None:
        self._segments.append(Segment(message.label, to_ns(message.start), to_ns(message.end), message.confidence))
        self._on_segment(self._segments[-1])

    def _score(self) -> None:
        card = self.card
        while self._clouds:
            cloud, heard_at = self._clouds[0]
            if card.description.action_classes and stamp_ns(cloud) not in self._actions and len(self._clouds) < 3:
                return
            self._clouds.pop(0)
            action, frame = self._actions.pop(stamp_ns(cloud), None), self._skip_to(stamp_ns(cloud))
            if frame is None or len(labels := read_field(cloud, "label")) != len(frame.points):
                continue
            if len(card.stamps) < len(self._player.sent_at) and len(self._player.source.topics) == 1:
                card.step_ms.append(1e3 * (heard_at - self._player.sent_at[len(card.stamps)]))
            if not card.snapshots:
                card.upright = upright_rotation(frame, card.description)
            card.add_frame(frame, labels > 0, labels, read_field(cloud, "moving"), action)

    def _skip_to(self, stamp: int | None) -> Any:
        for frame in self._truth:
            if frame.stamp_ns == stamp:
                return frame
            self.card.add_dropped(frame, "the node gave no answer")
        return None
