import array
import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from fourd_perception.io.bag.reader import make_message
from fourd_perception.io.messages import Messages, with_points
from fourd_perception.io.pointcloud import read_field, read_points
from fourd_perception.io.result_messages import ResultMessages

POINTS = np.arange(36, dtype=np.float32).reshape(12, 3)


def cloud(offsets=(0, 4, 8), size=16, kind="<f4"):
    layout = np.dtype({"names": list("xyz"), "formats": [kind] * 3, "offsets": offsets, "itemsize": size})
    messages = Messages(make_message)
    return messages.cloud(messages.header(0, "x"), with_points(POINTS, layout), height=3)


@pytest.mark.parametrize("size", [12, 16, 22, 26, 48])
@pytest.mark.parametrize("buffer", [np.array, lambda data: array.array("B", data.tobytes())], ids=["rosbags", "rclpy"])
def test_usual_layouts_are_read_in_place(size, buffer):
    message = cloud(size=size)
    message.data = buffer(message.data)
    np.testing.assert_array_equal(read_points(message), POINTS)
    assert np.shares_memory(read_points(message), message.data)


@pytest.mark.parametrize(("offsets", "size", "kind"), [((9, 5, 1), 13, "<f4"), ((0, 8, 16), 24, "<f8")])
def test_other_layouts(offsets, size, kind):
    np.testing.assert_array_equal(read_points(cloud(offsets, size, kind)), POINTS)


def test_big_endian():
    message = cloud()
    message.data, message.is_bigendian = message.data.view("u4").byteswap().view("u1"), True
    np.testing.assert_array_equal(read_points(message), POINTS)


def test_padded_rows_and_a_wrong_row_step():
    padded, wrong = cloud(), cloud()
    padded.data, padded.row_step = np.pad(padded.data.reshape(3, -1), ((0, 0), (0, 5))).ravel(), padded.row_step + 5
    wrong.row_step = 7
    np.testing.assert_array_equal(read_points(padded), POINTS)
    np.testing.assert_array_equal(read_points(wrong), POINTS)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("data", np.zeros(50, np.uint8), "50 bytes"),
        ("fields", [], "no field 'x'"),
        ("point_step", 8, "runs past"),
        ("width", 0, "0 by 3"),
        ("width", 2**31, "must have 1 to"),
    ],
)
def test_a_malformed_cloud_is_explained(name, value, cause):
    message = cloud()
    setattr(message, name, value)
    if name == "point_step":
        message.fields.reverse()
    with pytest.raises(ValueError, match=cause):
        read_points(message)


def test_the_labelled_and_the_static_cloud_hold_the_results_own_arrays(frames, expected, perceiver):
    builder = ResultMessages(make_message, perceiver.description)
    index = int(np.argmax([result.moving.sum() for result in expected[0]]))
    frame, result = replace(frames[index], header=builder.header(0, "camera"), height=120), expected[0][index]
    assert result.moving.any()
    assert not result.valid.all()

    labelled = builder.labelled_cloud(frame, result)
    assert (labelled.height, labelled.width, labelled.point_step, labelled.is_dense) == (120, 160, 28, False)
    np.testing.assert_array_equal(read_points(labelled), frame.points)
    for field, wanted in {"label": result.labels, "confidence": result.confidence, "moving": result.moving}.items():
        np.testing.assert_array_equal(read_field(labelled, field), wanted)
    palette = np.array([int(colour[1:], 16) for colour in perceiver.description.point_classes.values()])
    np.testing.assert_array_equal(read_field(labelled, "rgb").view("<u4"), palette[result.labels])
    static = builder.static_cloud(frame, result)
    np.testing.assert_array_equal(read_points(static), frame.points[result.valid & ~result.moving])

    only_valid = replace(frame, points=frame.points[result.valid], height=1)
    assert builder.labelled_cloud(only_valid, perceiver.take(only_valid)).is_dense


PAGE_FAULTS = """
import resource, threading
from fourd_perception.system.allocator import keep_freed_messages

def faults_of_a_message():
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    b"x" * 56_000_000
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

def on_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

on_a_thread(faults_of_a_message)  # It leaves an arena behind, as a library's thread may have.
keep_freed_messages()
on_a_thread(lambda: print([faults_of_a_message() for _ in range(3)][-1]))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_a_large_message_reuses_the_memory_of_the_last():
    untuned = {key: value for key, value in os.environ.items() if not key.startswith(("MALLOC_", "GLIBC_"))}
    assert int(subprocess.check_output([sys.executable, "-c", PAGE_FAULTS], env=untuned)) < 20
