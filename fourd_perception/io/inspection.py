"""`fourd inspect`: what a bag holds, what is wrong with it, and how to fix that."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..clock import MAX_GAP_NS, REWIND_NS, usual_step_ns
from ..geometry import suitability
from . import pointcloud
from .assembly import Assembler
from .bag import CAMERA_INFO, CLOUD, ODOMETRY, TF, Bag, decode
from .bag_input import add_static_transforms, colour_topics, depth_topics
from .gathering import CLOCK_FIX, MAX_OFFSET_S
from .images import info_topic
from .input_settings import InputSettings
from .poses import PoseTree

LOOKS = 12  # clouds of each topic whose points are read
ANY_RANGE = 0.1, 100.0


@dataclass
class Findings:
    lines: list[str] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)  # each with its fix

    def __str__(self) -> str:
        faults = [line for fault, fix in self.faults for line in (f"- {fault}.", f"  Fix: {fix}.")]
        text = "\n".join([*self.lines, "", *(["Faults", *faults] if faults else ["No faults found."])])
        return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


@dataclass
class _Sensor:
    stamps: list[int] = field(default_factory=list)
    lags: list[float] = field(default_factory=list)  # seconds from the stamp to being recorded
    frames: Counter[str] = field(default_factory=Counter)
    looks: list[tuple[Any, np.ndarray]] = field(default_factory=list)  # a message, less its data, and some returns
    invalid: list[float] = field(default_factory=list)
    unusable: Counter[str] = field(default_factory=Counter)
    sweep: float | None = None


def inspect(bag: Bag) -> Findings:
    found, width = (
        Findings([f"{bag.path}: {len(bag.files)} file{'s' * (len(bag.files) > 1)}", ""]),
        max(map(len, bag.topics), default=0),
    )
    found.lines += [f"{name:{width}}  {bag.counts[name]:7}  {kind}" for name, kind in sorted(bag.topics.items())]
    ranging, colours = [*bag.of_kind(CLOUD), *depth_topics(bag)], colour_topics(bag)
    sensors, tree = _read(bag, ranging, colours)
    for name, sensor in sensors.items():
        found.lines += ["", name]
        _check_clock(name, sensor, found)
        if name in ranging:
            _check_points(name, sensor, found)
    _check_links(bag, sensors, tree, found)
    if not ranging:
        livox = any("CustomMsg" in kind for kind in bag.topics.values())
        fix = "set Livox's xfer_format to 0" if livox else "turn the driver's cloud on, or record depth with CameraInfo"
        found.faults.append(("There is no PointCloud2, and no depth image with CameraInfo", fix))
    found.faults += [(fault, "what is left can be used as it is; stop recorders with Ctrl-C") for fault in bag.faults()]
    return found


def _read(bag: Bag, ranging: list[str], colours: list[str]) -> tuple[dict[str, _Sensor], PoseTree]:
    sensors, assembler = {name: _Sensor() for name in [*ranging, *colours]}, Assembler(InputSettings())
    infos = {name: bag.first(info_topic(name)) for name in ranging}
    add_static_transforms(bag, bag.of_kind(TF), assembler.tree)
    for topic, recorded_ns, data in bag.records([*sensors, *bag.of_kind(TF)]):
        sensor = sensors.get(topic.name, _Sensor())
        try:
            message = decode(topic, data)
            if topic.kind == TF:
                assembler.tree.add_transforms(message.transforms, static=False)
                continue
            sensor.stamps.append(pointcloud.stamp_ns(message))
            sensor.lags.append((recorded_ns - sensor.stamps[-1]) / 1e9)
            sensor.frames[message.header.frame_id] += 1
            if topic.name in ranging and (len(sensor.stamps) - 1) % -(-bag.counts[topic.name] // LOOKS) == 0:
                assembler.infos = {0: infos[topic.name]} if infos[topic.name] else {}
                frame = assembler.assemble([message])
                sensor.invalid.append(1 - suitability.returns(frame.points).mean())
                sensor.sweep, message.data = None if frame.times is None else np.ptp(frame.times), None
                sensor.looks.append((message, suitability.glance(frame.points)))
            elif topic.kind == CLOUD:
                pointcloud.read_field(message, "x")
        except ValueError as error:
            sensor.unusable[str(error) if len(sensor.unusable) < 3 else "other causes"] += 1
    return sensors, assembler.tree


def _check_clock(name: str, sensor: _Sensor, found: Findings) -> None:
    def fault(count: object, what: str, fix: str) -> None:
        if count:
            found.faults.append((f"{name}: {what}", fix))

    for reason, count in sensor.unusable.items():
        fault(count, f"{count} cannot be used: {reason}", "check the driver; such messages are dropped")
    if not sensor.stamps:
        return
    steps = np.diff(sensor.stamps)
    usual = usual_step_ns(sensor.stamps)
    gaps, rewinds = steps[steps > 1.8 * usual], np.count_nonzero(steps < -REWIND_NS)
    found.lines.append(f"  frame     {', '.join(map(repr, sensor.frames))}")
    if usual:
        longest = f", the longest {gaps.max() / 1e9:.2f} s" if len(gaps) else ""
        found.lines.append(
            f"  rate      {1e9 / usual:.1f} Hz for {steps[steps > 0].sum() / 1e9:.1f} s; {len(gaps)} gaps{longest}"
        )
    found.lines.append(f"  clock     recorded {np.median(sensor.lags):+.3f} s after the stamp")
    arrival = "have the driver stamp its messages, or use --stamps arrival (stamps:=arrival on the node)"
    fault(not any(sensor.stamps), "every stamp is zero", arrival)
    fault(any(sensor.stamps) and (steps == 0).any(), f"{(steps == 0).sum()} stamps repeat", arrival)
    late = np.count_nonzero(steps < 0) - rewinds
    fault(late, f"{late} messages are out of order", "look for a second publisher on the topic; late ones are dropped")
    fault(rewinds, f"the stamps go back {rewinds} times", "split the bag there before labelling it")
    fault((steps > MAX_GAP_NS).any(), "gaps of over a second reset the memory", "check the sensor's cable and power")
    lost = (gaps[gaps <= MAX_GAP_NS] / (usual or 1) - 1).sum() / len(sensor.stamps)
    fix = "record with record.launch.py, which matches the QoS and enlarges the transport, or record depth images"
    fault(lost > 0.05, f"about {lost / (1 + lost):.0%} of the messages are missing", fix)
    fault(len(sensor.frames) > 1, "its frame changes, which resets the memory", "give each sensor a topic of its own")


def _check_points(name: str, sensor: _Sensor, found: Findings) -> None:
    if not sensor.looks:
        return
    message, few = sensor.looks[0][0], np.concatenate([few for _, few in sensor.looks])
    if hasattr(message, "fields"):
        fields = ", ".join(f"{f.name} {pointcloud.DATATYPES.get(f.datatype, '?')}@{f.offset}" for f in message.fields)
        found.lines.append(f"  layout    {message.width} x {message.height}, {message.point_step} bytes: {fields}")
        found.lines.append(f"  times     {f'a sweep of {sensor.sweep:.3f} s' if sensor.sweep else 'none to deskew by'}")
    else:
        found.lines.append(f"  layout    depth image, {getattr(message, 'encoding', None) or message.format}")
    found.lines.append(f"  invalid   {np.mean(sensor.invalid):.0%}")
    if np.mean(sensor.invalid) > 0.9:
        found.faults.append((f"{name}: hardly any point is valid", "uncover the sensor, and keep within its range"))
    if len(few) < 16:
        return
    near, middle, far = np.percentile(np.linalg.norm(few, axis=1), [1, 50, 99])
    found.lines.append(f"  range     {near:.4g} to {far:.4g} m, median {middle:.4g}")
    if mismatch := suitability.wrong_scale(few, *ANY_RANGE):
        fault, _, fix = mismatch.partition("; ")
        found.faults.append((f"{name}: {fault}", fix))
        return
    axes, around = suitability.guess_axes(few), suitability.surrounds_sensor(few)
    found.lines.append(
        f"  axes      {axes}; {'a LiDAR: use --model lidar' if around else 'a camera, or a narrow LiDAR'}"
    )
    if axes == "body" and "optical" in message.header.frame_id:
        fix = "none is needed with axes at auto; but TF for this frame will turn the cloud on its side"
        found.faults.append(
            (f"{name}: its frame is called optical, but its points are x-forward, as Gazebo's are", fix)
        )


def _check_links(bag: Bag, sensors: dict[str, _Sensor], tree: PoseTree, found: Findings) -> None:
    heard = {name: sensor for name, sensor in sensors.items() if sensor.stamps}
    found.lines += ["", "TF" if tree.parents else "No TF; the sensor's motion will be estimated."]
    chains = {name: tree.chain(sensor.frames.most_common(1)[0][0]) for name, sensor in heard.items()}
    for chain in dict.fromkeys(tuple(chain) for chain in chains.values() if tree.parents):
        moves = any(frame not in tree.static for frame in chain[:-1])
        hint = f"for poses, use --fixed-frame {'odom' if 'odom' in chain else chain[-1]}" if moves else "nothing moves"
        found.lines.append(f"  {' > '.join(reversed(chain))}: {hint if len(chain) > 1 else 'not in the tree'}")
    found.lines += [
        f"  For poses, if they are this sensor's: --odometry-topic {name}" for name in bag.of_kind(ODOMETRY)
    ]
    first, *others = heard or [""]
    for name in others:
        if abs(offset := np.median(heard[first].lags) - np.median(heard[name].lags)) > MAX_OFFSET_S:
            found.faults.append((f"{name}: its clock is {offset:+.2f} s from that of {first}", CLOCK_FIX))
        if chains[name][-1] != chains[first][-1]:
            fix = "record /tf_static too, or give --extrinsics; only merging and 2D masks need it"
            found.faults.append((f"{name}: no transform links its frame to that of {first}", fix))
        if bag.topics[name] != CLOUD and info_topic(name) not in bag.of_kind(CAMERA_INFO):
            found.faults.append((f"{name}: it has no CameraInfo beside it", f"record {info_topic(name)} too"))
