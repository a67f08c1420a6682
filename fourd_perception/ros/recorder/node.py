"""The `fourd_recorder` node. It writes every cloud, with the images that match one, TF and poses, all unparsed."""

import functools
import statistics
import struct
import time
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from std_msgs.msg import Float64, Header, String
from std_srvs.srv import Trigger

from ...io.bag.reader import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE, ODOMETRY, TF, decode
from ...io.bag.storage import Topic
from ...io.images import info_topic
from ...io.pointcloud import stamp_ns, to_ns
from ...io.synchronising import TopicSynchroniser
from ..diagnostics import RECENT_S, diagnosis
from ..losses import Losses
from ..parameters import RECORDER_NODE, RecorderParameters, read_parameters
from ..subscription import RANGING, MatchingSubscription
from ..synchroniser import approximate_time_matcher
from .recording import OpenRecording
from .reduction import Reducer

SENSOR, RGB, RGB_INFO, DEPTH_INFO, POSE = range(5)  # each subscription's role
SKEW_TOPIC = "/fourd_recorder/skew"
STAMPS_NOTE = "The stamps stand still or went back, so marks are timed by arrival: read the bag with --stamps arrival"


class Stamped(NamedTuple):
    """A serialised message, with as much of a header as message_filters reads."""

    header: Header
    data: bytes


def _read_stamp(data: bytes) -> Time:
    """The stamp of a serialised message that begins with a header. The four bytes before that give the byte order."""
    is_little_endian = data[1]
    seconds, nanoseconds = struct.unpack_from("<iI" if is_little_endian else ">iI", data, 4)
    return Time(sec=seconds, nanosec=nanoseconds)


class RecorderNode(Node):
    """Records between `~/start` and `~/stop`, each time to a new bag."""

    def __init__(self) -> None:
        super().__init__(RECORDER_NODE)
        self._recording: OpenRecording | None = None
        self._sources: dict[int, MatchingSubscription] = {}
        self._latched: dict[object, tuple[str, str, bytes]] = {}  # sent once, and written to every recording
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._fault, self._heard_at = "", 0.0
        self._cloud_stamps = deque[int](maxlen=3)
        self._reset_counts()

    def start(self) -> bool:
        """Subscribe and, if `autostart` is set, begin a recording. Returns whether all went well."""
        try:
            self._settings = settings = read_parameters(self, RecorderParameters)
            self._reducer = Reducer(settings.crop, settings.thin, self.resolve_topic_name("points"))
            self._subscribe(settings)
        except (ValueError, ImportError) as error:
            self.get_logger().error(f"Cannot record: {error}")
            return False
        self.create_service(Trigger, "~/start", lambda _, response: self._answer(self._begin, response))
        self.create_service(Trigger, "~/stop", lambda _, response: self._answer(self._end, response))
        self.create_subscription(String, "~/mark", self._on_mark, 10)
        for period, job in ((0.2, self._match_publishers), (1.0, self._report)):
            self.create_timer(period, job, clock=Clock(clock_type=ClockType.STEADY_TIME))
        return not settings.autostart or self._answer(self._begin, Trigger.Response()).success

    def destroy_node(self) -> None:
        """Finish the open recording first."""
        if self._recording:
            self._answer(self._end, Trigger.Response())
        super().destroy_node()

    def _reset_counts(self) -> None:
        self._clouds = self._matched = 0
        self._skews, self._losses = deque[float](maxlen=300), Losses()

    def _subscribe(self, settings: RecorderParameters) -> None:
        self._listen(SENSOR, "points", RANGING)
        if settings.rgb_topic:
            approximate_time_matcher(2, settings.sync_slop, print)  # A missing package should show now.
            self._listen(RGB, settings.rgb_topic, [IMAGE, COMPRESSED_IMAGE])
            self._listen(RGB_INFO, settings.camera_info or info_topic(self._sources[RGB].topic), [CAMERA_INFO])
        topics = [source.topic for source in self._sources.values()]
        self._synchroniser = TopicSynchroniser(topics, settings.sync_slop, self._on_group, approximate_time_matcher)
        if settings.odometry_topic:
            self._listen(POSE, settings.odometry_topic, [ODOMETRY])
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            self.get_logger().warning("tf2_msgs is not installed, so TF is not recorded")
            return
        self.create_subscription(TFMessage, "/tf", lambda data: self._write("/tf", TF, data), 200, raw=True)
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(
            TFMessage, "/tf_static", lambda data: self._write_latched(data, "/tf_static", TF, data), latched, raw=True
        )

    def _listen(self, role: int, topic: str, kinds: Any) -> None:
        callback = functools.partial(self._on_message, role)
        self._sources[role] = MatchingSubscription(self, topic, kinds, callback, depth=30, raw=True)

    def _match_publishers(self) -> None:
        for source in self._sources.values():
            source.match_publishers()
        if self._sources[SENSOR].kind != CLOUD and DEPTH_INFO not in self._sources:
            self._listen(DEPTH_INFO, info_topic(self._sources[SENSOR].topic), [CAMERA_INFO])

    def _on_message(self, role: int, data: bytes) -> None:
        source = self._sources[role]
        if role == POSE:
            self._write(source.topic, source.kind, data)
            return
        if role == DEPTH_INFO or (role == RGB_INFO and role not in self._latched):
            self._write_latched(role, source.topic, source.kind, data)
        stamp = _read_stamp(data)
        if role == SENSOR:
            self._on_cloud(to_ns(stamp), data)
        if role != DEPTH_INFO and RGB in self._sources:
            if self._stamps_stand_still():  # Images can then be matched only by when they arrive.
                stamp = self.get_clock().now().to_msg()
            self._synchroniser.add(role, Stamped(Header(stamp=stamp), data), time.monotonic())

    def _stamps_stand_still(self) -> bool:
        stamps = self._cloud_stamps
        return len(stamps) == stamps.maxlen and len(set(stamps)) == 1

    def _on_cloud(self, stamp: int, data: bytes) -> None:
        source = self._sources[SENSOR]
        self._heard_at = time.monotonic()
        self._cloud_stamps.append(stamp)
        if not self._recording:
            return
        arrival = self.get_clock().now().nanoseconds
        self._recording.marks.add_cloud(stamp, arrival)
        self._clouds += 1
        self._losses.note(stamp)
        if not self._reducer.active:
            self._recording.write(source.topic, source.kind, arrival, data)
            return
        kept = self._latched.get(DEPTH_INFO)
        info = kept and decode(Topic(kept[0], kept[1], "cdr"), kept[2])
        self._recording.write(source.topic, CLOUD, arrival, data, functools.partial(self._reducer, source.kind, info))

    def _on_group(self, group: list[Stamped | None]) -> None:
        cloud, image, _ = group
        if self._recording and cloud and image:
            self._matched += 1
            self._skews.append((stamp_ns(image) - stamp_ns(cloud)) / 1e9)
            self._write(SKEW_TOPIC, "std_msgs/msg/Float64", serialize_message(Float64(data=self._skews[-1])))
            for role in (RGB, RGB_INFO):
                if message := group[role]:
                    self._write(self._sources[role].topic, self._sources[role].kind, message.data)

    def _on_mark(self, mark: String) -> None:
        if self._recording:
            self._recording.marks.add(mark.data, self.get_clock().now().nanoseconds)
            self._write("/fourd_recorder/mark", "std_msgs/msg/String", serialize_message(mark))

    def _write_latched(self, key: object, *record: Any) -> None:
        self._latched[key] = record
        self._write(*record)

    def _write(self, topic: str, kind: str, data: bytes) -> None:
        if self._recording:
            self._recording.write(topic, kind, self.get_clock().now().nanoseconds, data)

    def _begin(self) -> str:
        if self._recording:
            raise ValueError(f"Already recording to {self._recording.path}")
        self._recording, self._fault = OpenRecording(Path(self._settings.out).expanduser(), self._settings.prefix), ""
        self._reset_counts()
        for record in self._latched.values():
            self._write(*record)
        return f"Recording to {self._recording.path}"

    def _end(self) -> str:
        if not (recording := self._recording):
            raise ValueError(self._fault or "Not recording")
        recording.close()
        figures, self._recording, self._fault = self._figures(), None, recording.fault
        if recording.fault:
            raise ValueError(recording.fault)
        summary = f"Wrote {recording.path}: {', '.join(f'{key} {value}' for key, value in figures.items())}"
        return f"{summary}. {STAMPS_NOTE}" if recording.marks.by_arrival else summary

    def _answer(self, act: Any, response: Trigger.Response) -> Trigger.Response:
        try:
            response.success, response.message = True, act()
            self.get_logger().info(response.message)
        except (ValueError, OSError) as error:
            response.success, response.message = False, str(error)
            self.get_logger().error(response.message)
        return response

    def _figures(self) -> dict[str, object]:
        dropped = self._recording.dropped if self._recording else 0
        figures: dict[str, object] = {"clouds": self._clouds, "dropped": dropped, "lost_on_the_way": self._losses.count}
        if RGB in self._sources:
            figures["match_rate"] = f"{self._matched / max(self._clouds, 1):.3f}"
            figures["skew_ms"] = f"{1e3 * statistics.median(self._skews or [0]):.1f}"
        return figures

    def _report(self) -> None:
        if self._recording and self._recording.fault:
            self._answer(self._end, Trigger.Response())
        sensor, level = self._sources[SENSOR], DiagnosticStatus.WARN
        if self._fault:
            level, message = DiagnosticStatus.ERROR, self._fault
        elif time.monotonic() - self._heard_at > RECENT_S:
            message = sensor.explain_silence()
        elif self._recording and self._recording.dropped:
            message = "Messages were dropped: the disk is too slow, or they could not be cropped"
        elif self._recording and self._recording.marks.by_arrival:
            message = STAMPS_NOTE
        elif not (message := "; ".join(self._synchroniser.notes)):
            level, message = DiagnosticStatus.OK, f"Recording to {self._recording.path}" if self._recording else "Ready"
        self._diagnostics.publish(diagnosis(self, level, message, self._figures(), sensor.topic))
