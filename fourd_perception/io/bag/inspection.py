"""`fourd inspect`: what a bag holds, what is wrong with it, and how to fix that."""

from dataclasses import dataclass, field

import numpy as np

from ...clock import REWIND_NS, longest_gap_ns, usual_step_ns
from ...frontend import suitability
from .. import pointcloud
from ..frame_names import is_fixed, is_optical
from ..gravity import OPTICAL_UP, Z_UP, angle_deg
from ..images import info_topic
from ..poses import PoseTree
from ..synchronising import CLOCK_FIX, MAX_OFFSET_S
from .reader import CAMERA_INFO, CLOUD, ODOMETRY, Bag
from .survey import Sensor, survey
from .topics import colour_topics, depth_topics

ANY_RANGE = 0.1, 100.0
USUAL_DEPTH_M = 0.05, 8.0  # the least and the most that a depth camera's median is likely to be
USUAL_NEAREST_DEPTH_M = 3.0  # Even out of doors, a camera sees some ground within this.


@dataclass
class Findings:
    """The report on one bag. Print it to show it."""

    lines: list[str] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)  # each with its fix

    def __str__(self) -> str:
        faults = [line for fault, fix in self.faults for line in (f"- {fault}.", f"  Fix: {fix}.")]
        text = "\n".join([*self.lines, "", *(["Faults", *faults] if faults else ["No faults found."])])
        return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def inspect(bag: Bag) -> Findings:
    """Describe a bag's topics, clocks, points and TF, and list each fault with its fix."""
    found = Findings([f"{bag.path}: {len(bag.files)} {'files' if len(bag.files) > 1 else 'file'}", ""])
    width = max(map(len, bag.topics), default=0)
    found.lines += [f"{name:{width}}  {bag.counts[name]:7}  {kind}" for name, kind in sorted(bag.topics.items())]
    ranging, colours = [*bag.of_kind(CLOUD), *depth_topics(bag)], colour_topics(bag)
    sensors, tree = survey(bag, ranging, colours)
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


def _check_clock(name: str, sensor: Sensor, found: Findings) -> None:
    def fault_if(condition: object, what: str, fix: str) -> None:
        if condition:
            found.faults.append((f"{name}: {what}", fix))

    for reason, count in sensor.unusable.items():
        fault_if(count, f"{count} cannot be used: {reason}", "check the driver; such messages are dropped")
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
    fault_if(not any(sensor.stamps), "every stamp is zero", arrival)
    fault_if(any(sensor.stamps) and (steps == 0).any(), f"{(steps == 0).sum()} stamps repeat", arrival)
    late = np.count_nonzero(steps < 0) - rewinds
    fault_if(
        late, f"{late} messages are out of order", "look for a second publisher on the topic; late ones are dropped"
    )
    fault_if(rewinds, f"the stamps go back {rewinds} times", "split the bag there before labelling it")
    longest_ns = longest_gap_ns(usual)
    too_long = f"gaps of over {'a second' if longest_ns == 1e9 else f'{longest_ns / 1e9:.1f} s'} reset the memory"
    mend = "check the sensor's cable and power" if usual <= longest_ns else "send clouds at 1 Hz or more"
    fault_if((steps > longest_ns).any(), too_long, mend)
    lost = (gaps[gaps <= longest_ns] / (usual or 1) - 1).sum() / len(sensor.stamps)
    fix = "record with record.launch.py, which matches the QoS and enlarges the transport, or record depth images"
    fault_if(lost > 0.05, f"about {lost / (1 + lost):.0%} of the messages are missing", fix)
    if sensor.frame_changes > len(sensor.frames):
        fix = "give each sensor a topic of its own, and merge them with --extra-topics"
        fault_if(True, f"{len(sensor.frames)} frames take turns on it, and each change resets the memory", fix)
    else:
        fault_if(
            sensor.frame_changes, "its frame changes, which resets the memory", "give each sensor a topic of its own"
        )


def _check_points(name: str, sensor: Sensor, found: Findings) -> None:
    if not sensor.sampled:
        return
    message, subsample = sensor.sampled[0][0], np.concatenate([subsample for _, subsample in sensor.sampled])
    if hasattr(message, "fields"):
        fields = ", ".join(f"{f.name} {pointcloud.DATATYPES.get(f.datatype, '?')}@{f.offset}" for f in message.fields)
        found.lines.append(f"  layout    {message.width} x {message.height}, {message.point_step} bytes: {fields}")
        found.lines.append(f"  times     {f'a sweep of {sensor.sweep:.3f} s' if sensor.sweep else 'none to deskew by'}")
    else:
        found.lines.append(f"  layout    depth image, {getattr(message, 'encoding', None) or message.format}")
    if sensor.restored_to:
        found.lines.append(
            f"  sensor    {sensor.restored_to!r}; the cloud is registered, and is put back into that frame"
        )
    for note in sensor.notes:
        fault, _, fix = note.partition("; ")
        found.faults.append((f"{name}: {fault}", fix))
    found.lines.append(f"  invalid   {np.mean(sensor.invalid):.0%}")
    if np.mean(sensor.invalid) > 0.9:
        found.faults.append((f"{name}: hardly any point is valid", "uncover the sensor, and keep within its range"))
    if len(subsample) < 16:
        return
    near, middle, far = np.percentile(np.linalg.norm(subsample, axis=1), [1, 50, 99])
    found.lines.append(f"  range     {near:.4g} to {far:.4g} m, median {middle:.4g}")
    if sensor.notes:  # Seen from a fixed frame's origin, the cloud says nothing of its sensor.
        return
    mismatch = suitability.wrong_scale(subsample, *ANY_RANGE)
    if not mismatch and not hasattr(message, "fields"):
        mismatch = _wrong_depth_unit(subsample[:, 2])
    if mismatch:
        fault, _, fix = mismatch.partition("; ")
        found.faults.append((f"{name}: {fault}", fix))
        return
    axes, around = suitability.guess_axes(subsample), suitability.surrounds_sensor(subsample)
    found.lines.append(
        f"  axes      {axes}; {'a LiDAR: use --model lidar' if around else 'a camera, or a narrow LiDAR'}"
    )
    found.lines.append(f"  up        {_describe_up(sensor.ups, axes)}")
    if axes == "body" and is_optical(message.header.frame_id):
        fix = "none is needed here, with axes at auto; but RViz2 will show the cloud on its side"
        found.faults.append(
            (f"{name}: its frame is called optical, but its points are x-forward, as Gazebo's are", fix)
        )


def _wrong_depth_unit(depths: np.ndarray) -> str:
    """The fault and its fix, if a depth image's values are not what a depth camera would give."""
    nearest, median = np.percentile(depths, [1, 50])
    if median >= USUAL_DEPTH_M[0] and (median <= USUAL_DEPTH_M[1] or nearest <= USUAL_NEAREST_DEPTH_M):
        return ""
    return (
        f"its median depth is {median:.3g} m and its nearest {nearest:.3g} m, so it seems to be in other units; "
        "send 16-bit depth in millimetres or 32-bit depth in metres (some cameras count in 0.25 or 0.1 mm)"
    )


def _describe_up(ups: list[tuple[str, np.ndarray]], axes: str) -> str:
    if not ups:
        return "not given by TF, so it is estimated from the floor or the ground"
    tilts = [angle_deg(up, OPTICAL_UP if axes == "optical" else Z_UP) for _, up in ups]
    tilt = f"{np.median(tilts):.0f}" if np.ptp(tilts) < 3 else f"{min(tilts):.0f} to {max(tilts):.0f}"
    return f"from {ups[-1][0]!r} in TF; the sensor is tilted {tilt} degrees from upright"


def _check_links(bag: Bag, sensors: dict[str, Sensor], tree: PoseTree, found: Findings) -> None:
    heard = {name: sensor for name, sensor in sensors.items() if sensor.stamps}
    found.lines += ["", "TF" if tree.parents else "No TF; the sensor's motion will be estimated."]
    chains = {
        name: tree.chain(sensor.restored_to or sensor.frames.most_common(1)[0][0]) for name, sensor in heard.items()
    }
    for chain in dict.fromkeys(tuple(chain) for chain in chains.values() if tree.parents):
        fixed = next(filter(is_fixed, chain), chain[-1])
        hint = f"for poses, use --fixed-frame {fixed}" if tree.moves(chain[0], chain[-1]) else "nothing moves"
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
