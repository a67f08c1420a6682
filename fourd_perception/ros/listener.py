"""Scoring the live node as an ordinary subscriber, so that all that the report says of the model came over DDS."""

import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from fourd_msgs.msg import ActionSegment, ActionState
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from ..evaluation.scorecard import Scorecard
from ..frontend.front_end import upright_rotation
from ..io.playback import Outcome, PublishedResult
from ..io.pointcloud import read_field, stamp_ns, to_ns
from ..labels.labelled_bags import Truth, bag_recording
from ..model.checkpoint import load_model
from ..types import Frame, Segment
from .outputs import RECENT_SEGMENTS
from .parameters import PERCEPTION_NODE
from .player import SETTLE_S, Player

MAX_WAITING = 3  # clouds, after which the oldest is scored without its action
NO_ANSWER = ValueError("the node gave no answer")


class Listener:
    """Pairs what `scored_node` publishes with the frames that `player` sends it, and hands each to a `Scorecard`.

    `scored_node` is in the same namespace as `node`.
    """

    def __init__(
        self,
        node: Node,
        player: Player,
        model: str,
        labels: Path | None,
        on_segment: Callable[[Segment], None] = lambda segment: None,
        scored_node: str = PERCEPTION_NODE,
    ) -> None:
        self._node, self._player, self._on_segment = node, player, on_segment
        config, source = load_model(model)[0], player.source
        self._recording = bag_recording(source, Truth(labels, [source.bag], config.action_classes))
        self._frames = self._recording.frames()
        self._card = Scorecard(self._recording.name, config, self._recording.point_classes)
        self._actions: dict[int, str] = {}  # by stamp
        self._clouds = deque[tuple[PointCloud2, float]]()  # each with when it was heard
        self._segments: list[Segment] = []
        node.create_subscription(PointCloud2, f"{scored_node}/labeled_cloud", self._hear_cloud, 10)
        node.create_subscription(ActionState, f"{scored_node}/action", self._hear_action, 100)
        node.create_subscription(ActionSegment, f"{scored_node}/action_segments", self._hear_segment, RECENT_SEGMENTS)
        self._reset = node.create_client(Trigger, f"{scored_node}/reset")

    def run(self, stop: threading.Event) -> Scorecard:
        """Play the bag until it ends or `stop` is set, and return the node's scorecard."""
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        playing = threading.Thread(target=self._player.play, args=(stop,))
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
        self._card.finish(self._recording, self._segments)
        return self._card

    def _hear_cloud(self, cloud: PointCloud2) -> None:
        self._clouds.append((cloud, time.monotonic()))
        self._pair()

    def _hear_action(self, action: ActionState) -> None:
        self._actions[stamp_ns(action)] = action.label
        self._pair()

    def _hear_segment(self, message: ActionSegment) -> None:
        self._segments.append(Segment(message.label, to_ns(message.start), to_ns(message.end), message.confidence))
        self._on_segment(self._segments[-1])

    def _pair(self) -> None:
        """A frame's cloud and its action come on two topics, in either order."""
        has_actions = bool(self._card.config.action_classes)
        while self._clouds:
            stamp = stamp_ns(self._clouds[0][0])
            if has_actions and stamp not in self._actions and len(self._clouds) < MAX_WAITING:
                return
            cloud, heard_at = self._clouds.popleft()
            action, frame = self._actions.pop(stamp, None), self._skip_to(stamp)
            if frame is None or len(labels := read_field(cloud, "label")) != len(frame.points):
                continue
            if not self._card.snapshots:
                self._card.upright = upright_rotation(frame, self._card.config)
            result = PublishedResult(labels, read_field(cloud, "moving"), labels > 0, action)
            self._card.add(Outcome(frame, result, self._latency_ms(heard_at)))

    def _latency_ms(self, heard_at: float) -> float | None:
        """Of the frame that is to be scored next. Merged clouds do not match the player's one for one."""
        index, sent_at = len(self._card.stamps), self._player.sent_at
        if index >= len(sent_at) or len(self._player.source.topics) > 1:
            return None
        return 1e3 * (heard_at - sent_at[index])

    def _skip_to(self, stamp: int | None) -> Frame | None:
        """The bag's next frame with this stamp. Those before it are scored as dropped."""
        for frame in self._frames:
            if frame.stamp_ns == stamp:
                return frame
            self._card.add(Outcome(frame, NO_ANSWER))
        return None
