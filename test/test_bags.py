"""Every kind of bag, whole and damaged."""

import shutil
import sqlite3

import numpy as np
import pytest
import zstandard
from helpers import SENSORS, fourd, scores, write_bag
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import CLOUD, Bag, bag_paths, typestore
from fourd_perception.io.bag.writer import BagWriter
from fourd_perception.io.pointcloud import read_points

COUNT = 24
CLOUDS = np.random.default_rng(0).uniform(1, 2, (COUNT, 9000, 3)).astype("f4")


def cdr(index):
    return typestore().serialize_cdr(SENSORS.points(CLOUDS[index], (index + 1) * 10**8), CLOUD)


def ros2(path, storage="MCAP", compression=None, numbers=range(COUNT)):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/points", CLOUD, typestore=typestore())
        for index in numbers:
            writer.write(connection, index, cdr(index))
    return path


def ros1(path, compression=None):
    writer, store = rosbag1.Writer(path.with_suffix(".bag")), get_typestore(Stores.ROS1_NOETIC)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection("points", CLOUD, typestore=store)
        for index in range(COUNT):
            writer.write(connection, index, typestore().cdr_to_ros1(cdr(index), CLOUD))
    return writer.path


def ros1_in_mcap(path):
    with path.with_suffix(".mcap").open("wb") as file:
        writer = McapWriter(file)
        writer.start("ros1")
        channel = writer.register_channel(
            "/points", "ros1", writer.register_schema("sensor_msgs/PointCloud2", "ros1msg", b"")
        )
        for index in range(COUNT):
            writer.add_message(channel, index, bytes(typestore().cdr_to_ros1(cdr(index), CLOUD)), 0)
        writer.finish()
    return path.with_suffix(".mcap")


def split_without_metadata(path):
    path.mkdir()
    for part in range(12):
        piece = ros2(path.parent / f"piece{part}", "SQLITE3", numbers=[2 * part, 2 * part + 1])
        next(piece.glob("*.db3")).rename(path / f"{path.name}_{part}.db3")
    return path


def without_definitions(path):
    with sqlite3.connect(next(ros2(path, "SQLITE3").glob("*.db3"))) as database:
        database.execute("DROP TABLE message_definitions")
    (path / "metadata.yaml").write_text("")
    return path


KINDS = {
    "mcap": ros2,
    "bare_mcap": lambda path: next(ros2(path).glob("*.mcap")),
    "sqlite": lambda path: ros2(path, "SQLITE3"),
    "zstd_file": lambda path: ros2(path, "SQLITE3", "FILE"),
    "zstd_mcap_file": lambda path: ros2(path, "MCAP", "FILE"),
    "zstd_messages": lambda path: ros2(path, "SQLITE3", "MESSAGE"),
    "zstd_chunks": lambda path: ros2(path, "MCAP", "STORAGE"),
    "ros1": ros1,
    "ros1_bz2": lambda path: ros1(path, "BZ2"),
    "ros1_lz4": lambda path: ros1(path, "LZ4"),
    "ros1_in_mcap": ros1_in_mcap,
    "split": split_without_metadata,
    "no_definitions": without_definitions,
}


def read(path):
    source = BagInput(Bag(path))
    return [frame.points for frame, _ in source.frames() if not frame.fault], source.notes()


def largest_file(path):
    return max(path.iterdir(), key=lambda file: file.stat().st_size) if path.is_dir() else path


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_read_whole_and_nothing_is_written_beside_it(tmp_path, kind):
    path = KINDS[kind](tmp_path / "bag")
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
    clouds, notes = read(path)
    np.testing.assert_array_equal(clouds, CLOUDS)
    assert not notes
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "split"])
def test_one_cut_short_is_read_up_to_the_damage(tmp_path, kind):
    file = largest_file(path := KINDS[kind](tmp_path / "bag"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 5])
    clouds, notes = read(path)
    assert COUNT // 3 <= len(clouds) < COUNT
    np.testing.assert_array_equal(clouds, CLOUDS[: len(clouds)])
    assert "to its end" in notes[0]


def test_a_crashed_sqlite_recorders_log_is_read_and_left_alone(tmp_path):
    database = sqlite3.connect(file := next(ros2(tmp_path / "live", "SQLITE3", numbers=[0]).glob("*.db3")))
    database.execute("PRAGMA journal_mode=WAL")
    with database:
        database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 1, ?)", [bytes(cdr(1))])
    crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    database.close()
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert len(read(crashed)[0]) == 2
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before


@pytest.mark.parametrize("kind", ["mcap", "sqlite", "ros1", "ros1_lz4", "zstd_messages"])
def test_fuzzed_bags_raise_nothing_but_value_errors(tmp_path, kind):
    file, rng, outcomes = largest_file(KINDS[kind](tmp_path / "bag")), np.random.default_rng(0), set()
    whole = np.fromfile(file, "u1")[:400_000]
    for _ in range(40):
        broken = whole.copy()
        broken[rng.integers(rng.choice([200, 9000, len(whole)]), size=6)] = rng.integers(256, size=6)
        broken.tofile(file)
        try:
            outcomes.add(len(read(file)[0]))
        except ValueError:
            outcomes.add("refused")
    assert outcomes


def test_a_message_that_would_unpack_beyond_the_limit_is_refused(tmp_path):
    header = zstandard.compress(bytes(70000))
    huge = header[:5] + (2**31).to_bytes(4, "little") + header[9:]
    with sqlite3.connect(next(ros2(tmp_path / "bag", "SQLITE3", numbers=[0]).glob("*.db3"))) as database:
        database.execute("UPDATE messages SET data = ?", [huge])
    assert "over the limit" in read(tmp_path / "bag")[1][0]


def test_several_cloud_topics_are_listed_to_choose_from(tmp_path, capsys):
    path = write_bag(tmp_path / "bag", [(topic, 0, SENSORS.points(CLOUDS[0], 0)) for topic in ("/front", "/rear")])
    assert fourd("replay", path, "--out", tmp_path / "out") == 1
    assert "choose the topic from: /front, /rear" in capsys.readouterr().err


def test_a_folder_of_bags_and_a_split_bag_are_told_apart(tmp_path):
    (tmp_path / "many").mkdir()
    for name in ("run_1", "run_2"):
        ros1(tmp_path / "many" / name)
    ros2(tmp_path / "many" / "run_3")
    found = [Bag(path) for path in bag_paths([tmp_path / "many", split_without_metadata(tmp_path / "one")])]
    assert [bag.name for bag in found] == ["run_1", "run_2", "run_3", "one"]


def test_inspect_reports_a_bad_bag_and_goes_on_to_the_rest(tmp_path, capsys):
    (tmp_path / "first.mcap").write_text("not a bag")
    ros2(tmp_path / "second")
    assert fourd("inspect", tmp_path) == 1
    out, err = capsys.readouterr()
    assert out.index("first.mcap as a bag: it is not MCAP") < out.index("second: 1 file")
    assert f"1 of the 2 bags cannot be read: {tmp_path / 'first.mcap'}" in err


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_bag_that_we_write_is_whole_after_each_save_and_another_reader_takes_it(tmp_path, storage):
    writer = BagWriter(tmp_path / "bag", storage)
    for number, topic in enumerate(["/front", "/rear", "/front"]):
        cloud = SENSORS.points(CLOUDS[number], number)
        writer.write(topic, CLOUD, 10 + number, typestore().serialize_cdr(cloud, CLOUD))
    writer.save()
    assert Bag(tmp_path / "bag").counts == {"/front": 2, "/rear": 1}
    writer.close()
    with AnyReader([tmp_path / "bag"]) as reader:
        assert (reader.start_time, reader.message_count) == (10, 3)
        connection, _, data = list(reader.messages())[1]
        assert connection.topic == "/rear"
        np.testing.assert_array_equal(read_points(reader.deserialize(data, connection.msgtype)), CLOUDS[1])


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda p: p * 1000, "millimetres"), (lambda p: p - [0, 0, 0.9], "behind|LiDAR")]
)
def test_a_replay_of_unsuited_input_runs_to_the_end(frames, tmp_path, change, cause):
    records = [("/points", f.stamp_ns, SENSORS.points(change(f.points), f.stamp_ns)) for f in frames[:5]]
    assert fourd("replay", write_bag(tmp_path / "bag", records), "--axes", "optical", "--out", tmp_path / "out") == 0
    ((reason, count),) = scores(tmp_path / "out")["unsuited"].items()
    assert count == 5
    assert any(word in reason for word in cause.split("|"))


@pytest.mark.parametrize(
    ("name", "model", "outcome"),
    [
        ("ouster_ros1_encoding.mcap", "lidar", "2 frames, 0 dropped"),
        ("ouster_ros1_encoding.mcap", "people", "as a LiDAR's do"),
        ("rgbd_organised.bag", "people", "frames, 0 dropped"),
        ("velodyne_far_from_origin.bag", "lidar", "from their frame's origin"),
        ("unaligned_26_byte_points.cdr", "lidar", "1 frames, 0 dropped"),
        ("rosbag2_simulated_d435.tar.xz", "people", "unpack it first"),
        ("rosbag2_2023_08_05-16_08_51", "people", "263 frames"),
    ],
)
def test_other_peoples_bags(real, tmp_path, capsys, name, model, outcome):
    if not (path := real("bags") / name).exists():
        pytest.skip(f"FOURD_DATA has no bags/{name}")
    assert fourd("replay", path, "--model", model, "--out", tmp_path) == ("unpack" in outcome)
    assert outcome in "".join(capsys.readouterr())
    assert fourd("inspect", path) == ("unpack" in outcome)


def test_a_missing_split_is_reported(tmp_path):
    path = split_without_metadata(tmp_path / "bag")
    names = [f"bag_{part}.db3" for part in range(13)]
    (path / "metadata.yaml").write_text(f"rosbag2_bagfile_information: {{relative_file_paths: {names}}}")
    assert read(path)[1] == ["bag_12.db3 could not be read to its end: it is missing"]
