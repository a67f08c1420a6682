"""One scene as every driver would send it."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import SENSORS
from PIL import Image

from fourd_perception.io import pointcloud
from fourd_perception.io.camera import read_camera
from fourd_perception.io.cloud_merger import CloudMerger
from fourd_perception.io.input_settings import InputSettings

STAMP_NS = 1_700_000_000_250_000_000
SWEEP = {  # from each point's share of the sweep
    "before": lambda share: 0.1 * share - 0.1,
    "after_ns": lambda share: 1e8 * share,
    "epoch_ns": lambda share: STAMP_NS + 1e8 * share,
    "epoch_s": lambda share: STAMP_NS / 1e9 + 0.1 * share,
}
# The fields after x, y and z, the point step, what marks a missing return (None omits it), and the time's convention.
DRIVERS = {
    "velodyne": ("intensity:f4@12 ring:u2@16 time:f4@18", 22, np.nan, "before"),
    "ouster": ("intensity:f4@16 t:u4@20 reflectivity:u2@24 ring:u2@26 ambient:u2@28 range:u4@32", 48, 0, "after_ns"),
    "livox": ("intensity:f4@12 tag:u1@16 line:u1@17 timestamp:f8@18", 26, 0, "epoch_ns"),
    "hesai": ("intensity:f4@12 ring:u2@16 timestamp:f8@18", 26, 0.001, "epoch_s"),
    "robosense": ("intensity:f4@12", 16, np.nan, None),
    "robosense_xyzirt": ("intensity:f4@12 ring:u2@16 timestamp:f8@18", 26, np.nan, "epoch_s"),
    "realsense": ("rgb:f4@16", 20, None, None),
    "realsense_ordered": ("", 16, 0, None),
    "zed": ("rgb:f4@12", 16, -np.inf, None),
    "orbbec": ("", 16, None, None),
    "kinect_and_depth_image_proc": ("rgb:f4@16", 32, np.nan, None),
    "gazebo_camera": ("rgb:f4@16", 24, np.inf, None),
    "gazebo_lidar_8": ("intensity:f4@16 ring:u2@24", 32, np.inf, None),
    "gazebo_lidar_9": ("intensity:f4@12 ring:u2@16", 18, np.inf, None),
    "autoware": ("intensity:u1@12 return_type:u1@13 channel:u2@14", 16, None, None),
    "autoware_long": (
        "intensity:u1@12 channel:u2@14 azimuth:f4@16 distance:f4@24 time_stamp:u4@28",
        32,
        None,
        "after_ns",
    ),
}


def encode(points, driver):
    extra, step, missing, sweep = DRIVERS[driver]
    names, formats, offsets = zip(
        *(item.replace("@", ":").split(":") for item in f"x:f4@0 y:f4@4 z:f4@8 {extra}".split()), strict=True
    )
    dtype = np.dtype({"names": names, "formats": formats, "offsets": list(map(int, offsets)), "itemsize": step})
    records = np.random.default_rng(0).integers(256, size=len(points) * step, dtype=np.uint8).view(dtype)
    gone = np.isnan(points[:, 0])
    for axis, name in enumerate("xyz"):
        records[name] = np.where(gone, missing or 0, points[:, axis])
    if sweep:
        records[next(name for name in names if name in pointcloud.TIME_FIELDS)] = SWEEP[sweep](
            np.linspace(0, 1, len(points))
        )
    kept = ~gone if missing is None else np.ones(len(points), bool)
    records = records.view("u1").reshape(-1, step)[kept].view(dtype)[:, 0]
    return SENSORS.cloud(SENSORS.header(STAMP_NS, "sensor"), records, 1 if missing is None else 120), kept


def merge(message, info=None, **settings):
    merger = CloudMerger(InputSettings(**settings))
    merger.infos = {0: info} if info else {}
    return merger.merge([message])


@pytest.mark.parametrize("driver", DRIVERS)
def test_every_layout_gives_the_same_labels_and_times(perceiver, frames, expected, driver):
    cloud, kept = encode(frames[0].points, driver)
    frame, sweep = merge(cloud), DRIVERS[driver][3]
    np.testing.assert_array_equal(perceiver.take(frame).labels, expected[0][0].labels[kept])
    assert (frame.times is None) == (sweep is None)
    if sweep:
        np.testing.assert_allclose(
            frame.times, np.linspace(0, 0.1, len(kept))[kept] - 0.1 * (sweep == "before"), atol=1e-5
        )
        assert merge(cloud, deskew=False).times is None


@pytest.mark.parametrize("times", [np.zeros(99), np.full(99, 7.0), np.linspace(0, 2, 99), np.full(99, np.nan)])
def test_times_that_are_not_one_sweep_are_not_used(times):
    records = np.rec.fromarrays([*np.ones((3, 99), "f4"), times], names="x,y,z,time")
    assert pointcloud.read_times(SENSORS.cloud(SENSORS.header(STAMP_NS, ""), records)) is None


def test_a_false_big_endian_flag_is_named(frames):
    cloud = SENSORS.points(frames[0].points, 0)
    cloud.is_bigendian = True
    with pytest.raises(ValueError, match="is_bigendian"):
        merge(cloud)


def test_packed_colour_that_is_a_nan_keeps_its_value():
    records = np.zeros(400, [("x", "f4"), ("rgb", "f4")])
    records["rgb"] = np.full(400, 0xFF80_0102, "u4").view("f4")
    assert (pointcloud.read_colours(SENSORS.cloud(SENSORS.header(0, ""), records, 20)) == [128, 1, 2]).all()


@pytest.mark.parametrize("seed", range(40))
def test_any_order_type_padding_and_byte_order(seed):
    rng = np.random.default_rng(seed)
    order, kind, (height, width) = rng.choice(["<", ">"]), rng.choice(["f4", "f8", "i2", "i4"]), rng.integers(1, 9, 2)
    names, offsets, end = list(rng.permutation(["x", "y", "z", "other"])), [], 0
    for _ in names:
        offsets.append(end + int(rng.integers(4)))
        end = offsets[-1] + np.dtype(kind).itemsize
    step, points = end + int(rng.integers(5)), rng.integers(1, 99, (height * width, 3))
    rows = rng.integers(256, size=(height, width * step + rng.integers(3) * 5), dtype=np.uint8)
    for axis, name in enumerate("xyz"):
        np.ndarray(
            (height, width), order + kind, rows, offsets[names.index(name)], (rows.shape[1], step)
        ).flat = points[:, axis]
    code = next(code for code, name in pointcloud.DATATYPES.items() if name == kind)
    fields = [
        SimpleNamespace(name=name, offset=offset, datatype=code) for name, offset in zip(names, offsets, strict=True)
    ]
    cloud = SimpleNamespace(
        header=SENSORS.header(0, ""), fields=fields[::-1], height=height, width=width, point_step=step,
        row_step=rows.shape[1], data=rows.tobytes(), is_bigendian=order == ">",
    )  # fmt: skip
    np.testing.assert_array_equal(merge(cloud).points, points)
    cloud.data = cloud.data[: rng.integers(height * width * step)]
    with pytest.raises(ValueError, match="bytes"):
        merge(cloud)


def compressed(frame, pixels, form, header=b""):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return SimpleNamespace(header=SENSORS.header(frame.stamp_ns, "camera"), format=form, data=header + file.getvalue())


def test_depth_in_every_encoding_gives_the_cameras_points(frames):
    frame = frames[0]
    metres, scale = frame.points[:, 2].reshape(120, 160), np.array([0, 10000, -1000], "<f4")
    sent = [
        SENSORS.depth(frame),
        SENSORS.depth(frame, "16UC1"),
        compressed(frame, np.rint(np.nan_to_num(metres) * 1000).astype("u2"), "16UC1; compressedDepth png", bytes(12)),
        compressed(
            frame, np.rint(np.nan_to_num(10000 / metres - 1000)).astype("u2"), "32FC1; compressedDepth", scale.tobytes()
        ),
    ]
    for message in sent:
        found = merge(message, SENSORS.info(frame))
        np.testing.assert_allclose(found.points, frame.points, atol=1e-3)
        assert found.height == 120


def test_binned_depth_takes_its_scale_from_the_camera_info(frames):
    half = read_camera(SENSORS.info(frames[0]), (60, 80), rectified=True).matrix
    np.testing.assert_allclose(half[0], [frames[0].intrinsics[0, 0] / 2, 0, 39.5])


def test_depth_that_cannot_be_trusted_is_refused_by_name(frames):
    frame, grey = frames[0], np.full((120, 160), 9, "u1")
    causes = {
        "mono8 is no depth": SENSORS.image(SENSORS.header(0, ""), grey, "mono8"),
        "colour codec": compressed(frame, grey, "16UC1; png compressed"),
        "8 bits": compressed(frame, grey, "16UC1; compressedDepth png", bytes(12)),
        "rvl": compressed(frame, grey, "16UC1; compressedDepth rvl"),
    }
    for cause, message in causes.items():
        with pytest.raises(ValueError, match=cause):
            merge(message, SENSORS.info(frame))
    with pytest.raises(ValueError, match="no CameraInfo"):
        merge(SENSORS.depth(frame))
