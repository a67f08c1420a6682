import shutil

import numpy as np
import pytest

from fourd_perception.datasets import open_dataset, recognise
from fourd_perception.datasets.settings import DataSettings


def read(folder, split="train", **settings):
    dataset = open_dataset(DataSettings(name=recognise(folder).name, **settings), folder, split)
    return dataset, {recording.name: list(recording.frames()) for recording in dataset.recordings}


def test_msr_reads_mat_and_bin_alike_and_in_metres(msr_files):
    _, clips = read(msr_files)
    assert sorted(clips) == ["a01_s01_e01", "a01_s02_e01", "a02_s01_e01", "a02_s02_e01"]
    frame = clips["a01_s01_e01"][10]
    np.testing.assert_array_equal(frame.points, clips["a01_s02_e01"][10].points)
    np.testing.assert_allclose(frame.points.mean(0), [0, 0, 2.575], atol=0.01)
    np.testing.assert_allclose(frame.velocity[0], [6 * 15 * 2.575 / 280, 0, 0], atol=1e-3)


def test_kitti_poses_are_the_lidars_and_labels_the_25_classes(kitti_files):
    dataset, sequences = read(kitti_files, "test")
    assert (list(sequences), len(dataset.point_classes)) == (["08"], 26)
    frame, names = sequences["08"][9], np.array(list(dataset.point_classes))
    assert {"road", "moving_person"} <= set(names[frame.labels])
    # The simulated table, here "road", is level in the poses' frame, whose first axis Tr makes the world's z.
    road = frame.points[names[frame.labels] == "road"] @ frame.pose[:3, :3].T + frame.pose[:3, 3]
    assert np.median(np.abs(road[:, 0])) < 0.03
    pixels = frame.points @ frame.intrinsics[:, :3].T
    np.testing.assert_allclose(pixels[:, :2] / pixels[:, 2:], np.rint(pixels[:, :2] / pixels[:, 2:]), atol=0.01)


def test_hoi4d_pairs_images_across_files_and_holds_out_the_last_videos(hoi4d_files, episodes):
    assert len(read(hoi4d_files["label"])[1]) == 5
    np.testing.assert_array_equal(read(hoi4d_files["label"], "test")[1]["video_5"][7].image, episodes[5][7].image)
    dataset, videos = read(hoi4d_files["semantic"])
    assert {"table", "hand"} <= set(np.array(list(dataset.point_classes))[videos["video_0"][0].labels])


def test_hoi4d_reverse_and_stitch(hoi4d_files):
    dataset, videos = read(hoi4d_files["label"], passes=3, reversed_actions={0: 21})
    assert len(dataset.action_classes) == 22
    assert any(frame.action == "action_21" for frames in videos.values() for frame in frames)
    for frames in videos.values():
        assert (np.diff([frame.stamp_ns for frame in frames]) > 0).all()
        for forwards, backwards, again in zip(frames[:45], frames[89:44:-1], frames[90:], strict=True):
            np.testing.assert_array_equal(forwards.points, backwards.points)
            assert backwards.action == forwards.action.replace("action_0", "action_21")
            assert again.action == forwards.action


@pytest.mark.parametrize(
    ("files", "name", "layout"),
    [
        ("msr_files", "a01_s01_e01_sdepth.mat", "named 'depth'"),
        ("msr_files", "a01_s02_e01_sdepth.bin", "32-bit"),
        ("msr_files", "a01_s02_e01_skeleton3D.txt", "20 rows"),
        ("kitti_files", "sequences/00/velodyne/000003.bin", "float32"),
        ("kitti_files", "sequences/00/labels/000003.label", "uint32"),
        ("kitti_files", "sequences/00/poses.txt", "12 numbers"),
        ("kitti_files", "sequences/00/calib.txt", "Tr:"),
        ("hoi4d_files", "train2.h5", "`pcd`"),
        ("hoi4d_files", "2D_image_stream/1/4.png", "2D_image_stream/<video>"),
    ],
)
def test_a_damaged_file_is_named_with_its_layout(request, tmp_path, files, name, layout):
    source = request.getfixturevalue(files)
    folder = shutil.copytree(source["label"] if files == "hoi4d_files" else source, tmp_path / "data")
    (folder / name).write_text("damaged")
    with pytest.raises(ValueError, match=layout) as error:
        read(folder)
    assert name in str(error.value)


@pytest.mark.parametrize(
    ("name", "layout"), [("msr_action3d", "aAA_"), ("semantickitti", "velodyne"), ("hoi4d", "train1.h5")]
)
def test_missing_data_names_the_layout(tmp_path, name, layout):
    with pytest.raises(FileNotFoundError, match=layout):
        open_dataset(DataSettings(name=name), tmp_path)
