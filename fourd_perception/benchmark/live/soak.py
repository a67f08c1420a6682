"""`fourd bench --only soak`: the real node through many frames and faults, with its memory and latency."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from fourd_msgs.msg import ActionSegment
from std_srvs.srv import Trigger
from tqdm import tqdm

from ...ros.isolation import isolate
from ...ros.process import perception_node, ros_session
from ...simulation import tabletop
from ..measures import FAILED, PASSED, Options, Row, resident_mb, spread, there_and_back
from .client import Client, running

MODEL = "tabletop"  # unless --models names others; the clouds are of a simulated table
FRAMES, FAULT_EVERY = 100_000, 250
QUICK_FRAMES, QUICK_FAULT_EVERY = 130, 10  # enough for each fault once
ROWS = 10
SECOND_NS = 10**9
STEP_NS = SECOND_NS // tabletop.RATE_HZ
ANSWER_WITHIN_S = 5


def soak_rows(options: Options) -> Iterator[Row]:
    """A row for each tenth of the run. It fails if a sound cloud went unanswered, or a segment was lost or repeated."""
    isolate()
    frames, fault_every = (QUICK_FRAMES, QUICK_FAULT_EVERY) if options.quick else (FRAMES, FAULT_EVERY)
    with ros_session() as stop:
        for model in options.models or [MODEL]:
            with running(perception_node, model=model, device=options.device) as process:
                sensor, times = FaultySensor(), list[float]()
                for index in tqdm(range(1, frames + 1), "Soaking", unit="frame", leave=False, disable=None):
                    if stop.is_set():
                        raise KeyboardInterrupt
                    if index % fault_every == 0:
                        sensor.inject_next_fault()
                    times.append(sensor.send_sound_cloud(index))
                    if index % (frames // ROWS) == 0:
                        row = {"model": model, "frames": index} | spread(times)
                        yield row | {"node MB": resident_mb(process.pid)} | sensor.record()
                        times.clear()
            sensor.client.node.destroy_node()


class FaultySensor:
    """Sends each cloud after the answer to the last, and brings about each kind of fault in turn."""

    def __init__(self) -> None:
        self.client = Client()
        self._clouds = [frame.points for frame in tabletop.episode(5, 10, size=(80, 60)).frames()]
        self._stamp_ns = 1000 * SECOND_NS
        self._injected = self._unanswered = 0
        self._segment_ids: list[int] = []
        node = self.client.node
        node.create_subscription(ActionSegment, "/fourd_perception/action_segments", self._hear_segment, 100)
        reset = node.create_client(Trigger, "/fourd_perception/reset")
        cloud, send = self._clouds[0], self._send_faulty
        self._faults: list[Callable[[], object]] = [
            functools.partial(self._jump, -10 * SECOND_NS),  # a bag that loops
            functools.partial(self._jump, 20 * SECOND_NS),  # a long gap
            lambda: send(cloud, self._stamp_ns),  # a repeated stamp
            lambda: send(cloud, self._stamp_ns - STEP_NS),  # a late one
            lambda: send(cloud, 0),
            lambda: send(cloud, frame="other"),
            lambda: send(cloud * np.nan),
            lambda: send(cloud[:0]),
            lambda: send(cloud * 1000),  # millimetres
            lambda: send(cloud - np.nanmedian(cloud, 0)),  # points all around the sensor, as a LiDAR's are
            self._send_burst,
            lambda: self.client.until(reset.call_async(Trigger.Request()).done),
            self.client.restart_publisher,
        ]
        self.client.connect(cloud)

    def send_sound_cloud(self, index: int) -> float:
        """Returns the milliseconds that it waited for the answer."""
        self._stamp_ns += STEP_NS
        latency_ms = self.client.ask(there_and_back(self._clouds, index), self._stamp_ns, ANSWER_WITHIN_S)
        self._unanswered += latency_ms is None
        return latency_ms or 1e3 * ANSWER_WITHIN_S

    def inject_next_fault(self) -> None:
        """Bring the next fault about, and let any answer to it go by."""
        self._faults[self._injected % len(self._faults)]()
        self._injected += 1
        self.client.pause(0.15)

    def record(self) -> Row:
        """The counts so far, and whether they are as they should be."""
        result = PASSED
        if self._unanswered:
            result = f"{FAILED}: {self._unanswered} sound clouds got no answer"
        elif self._segment_ids != list(range(len(self._segment_ids))):
            result = f"{FAILED}: segments were lost or repeated"
        return {"faults": self._injected, "segments": len(self._segment_ids), "result": result}

    def _hear_segment(self, segment: ActionSegment) -> None:
        self._segment_ids.append(segment.id)

    def _jump(self, step_ns: int) -> None:
        self._stamp_ns += step_ns

    def _send_faulty(self, points: np.ndarray, stamp_ns: int | None = None, frame: str = "sensor") -> None:
        self.client.ask(points, self._stamp_ns + STEP_NS // 2 if stamp_ns is None else stamp_ns, 0, frame)

    def _send_burst(self) -> None:
        for _ in range(25):
            self._stamp_ns += STEP_NS
            self.client.ask(self._clouds[0], self._stamp_ns, 0)
