"""Run the real node through many frames and faults, and show its memory and latency: python benchmarks/soak.py."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from fourd_msgs.msg import ActionSegment
from std_srvs.srv import Trigger

from fourd_perception.benchmark.measures import there_and_back
from fourd_perception.benchmark.node import Client, running
from fourd_perception.ros.isolation import isolate
from fourd_perception.ros.process import ros_session
from fourd_perception.simulation import tabletop

STEP_NS = 10**9 // 15
FAULT_EVERY = 250
FAULTS = (
    "loop",
    "gap",
    "repeat",
    "late",
    "zero",
    "frame",
    "nan",
    "empty",
    "millimetres",
    "lidar",
    "burst",
    "reset",
    "restart",
)


class Soak:
    def __init__(self) -> None:
        self.client, self.stamp_ns, self.numbers = Client(), 10**12, list[int]()
        self.clouds = [frame.points for frame in tabletop.episode(5, 10, size=(80, 60)).frames()]
        node = self.client.node
        node.create_subscription(
            ActionSegment, "/fourd_perception/action_segments", lambda m: self.numbers.append(m.id), 100
        )
        self.reset = node.create_client(Trigger, "/fourd_perception/reset")

    def frame(self, index: int) -> float | None:
        self.stamp_ns += STEP_NS
        return self.client.ask(there_and_back(self.clouds, index), self.stamp_ns, 5)

    def inject(self, fault: str) -> None:
        client, cloud = self.client, self.clouds[0]
        self.stamp_ns += {"loop": -10 * 10**9, "gap": 20 * 10**9}.get(fault, 0)
        stamps = {"repeat": self.stamp_ns, "late": self.stamp_ns - STEP_NS, "zero": 0}
        clouds = {
            "nan": cloud * np.nan,
            "empty": cloud[:0],
            "millimetres": cloud * 1000,
            "lidar": cloud - np.nanmedian(cloud, 0),
        }
        if fault in stamps or fault in clouds or fault == "frame":
            stamp_ns = stamps.get(fault, self.stamp_ns + STEP_NS // 2)
            client.ask(clouds.get(fault, cloud), stamp_ns, 0, "other" if fault == "frame" else "sensor")
        for _ in range(25 * (fault == "burst")):
            self.stamp_ns += STEP_NS
            client.ask(cloud, self.stamp_ns, 0)
        if fault == "reset":
            client.until(self.reset.call_async(Trigger.Request()).done)
        if fault == "restart":
            client.restart_publisher()
        client.until(bool, 0.15)


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text(encoding="utf-8").split("VmRSS:")[1].split()[0]) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--model", default="tabletop")
    arguments = parser.parse_args()
    isolate()
    with ros_session() as stop, running("ros.process.perception_node", model=arguments.model) as process:
        soak, times, unanswered, start = Soak(), list[float](), 0, time.monotonic()
        soak.client.connect(soak.clouds[0])
        print("| Frames | Median ms | 99th ms | Node MB |\n| --- | --- | --- | --- |")
        for index in range(1, arguments.frames + 1):
            if stop.is_set():
                return 1
            if index % FAULT_EVERY == 0:
                soak.inject(FAULTS[index // FAULT_EVERY % len(FAULTS)])
            latency = soak.frame(index)
            unanswered += latency is None
            times += [latency] if latency else []
            if index == 100 or index % max(1, arguments.frames // 10) == 0:
                median, worst = np.percentile(times, [50, 99])
                print(f"| {index:,} | {median:.1f} | {worst:.1f} | {resident_mb(process.pid):.0f} |", flush=True)
                times.clear()
    whole = soak.numbers == list(range(len(soak.numbers)))
    print(f"{arguments.frames // FAULT_EVERY} faults in {time.monotonic() - start:.0f} s; {unanswered} unanswered")
    print(f"{len(soak.numbers)} segments, {'each heard once' if whole else 'SOME LOST OR REPEATED'}")
    return int(not whole or unanswered > 0)


if __name__ == "__main__":
    sys.exit(main())
