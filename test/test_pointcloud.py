import numpy as np
import pytest

from fourd_perception.io.bag.reader import make_message
from fourd_perception.io.messages import Messages, with_points
from fourd_perception.io.pointcloud import read_points

POINTS = np.arange(36, dtype=np.float32).reshape(12, 3)


def cloud(offsets=(0, 4, 8), size=16, kind="<f4"):
    layout = np.dtype({"names": list("xyz"), "formats": [kind] * 3, "offsets": offsets, "itemsize": size})
    messages = Messages(make_message)
    return messages.cloud(messages.header(0, "x"), with_points(POINTS, layout), height=3)


@pytest.mark.parametrize("size", [12, 16, 22, 26, 48])
def test_usual_layouts_are_read_in_place(size):
    message = cloud(size=size)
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
