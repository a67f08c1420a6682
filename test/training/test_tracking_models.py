"""Training the two networks of a model that tracks, on procedural rooms, and running them as one."""

import numpy as np
import pytest
import torch
from helpers import fourd

from fourd_perception import Perceiver
from fourd_perception.datasets import indoor, open_dataset
from fourd_perception.datasets.cache import open_clip
from fourd_perception.datasets.records import NO_BOX
from fourd_perception.evaluation.playback import play_all
from fourd_perception.evaluation.summary import summarise
from fourd_perception.model.checkpoint import load_model
from fourd_perception.runtime.cuda import Step, advance
from fourd_perception.training.run import train
from fourd_perception.training.streams import StreamMaker

SCENE = "network.candidates=512", "network.samples=512", "network.width=48", "data.episodes=8", "chunk=2"


@pytest.fixture(scope="module", autouse=True)
def short_episodes():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SCENE_FRAMES": 3, "ACTION_SECONDS": 2.0, "TEST_SECONDS": 1.0}.items():
            patch.setattr(indoor, name, value)
        yield


@pytest.fixture(scope="module")
def folders(recipe, cache, tmp_path_factory):
    scene, both = tmp_path_factory.mktemp("scene"), tmp_path_factory.mktemp("both")
    train(recipe("people_scene", *SCENE), None, scene, "cpu", cache)
    train(recipe("people_actions", f"tracker={scene}", "data.episodes=2"), None, both, "cpu", cache)
    return scene, both


@pytest.fixture
def eager_to_track(folders):
    """It takes every point for a person's."""
    config, network = load_model(folders[1])
    network.point_head.out[1].bias[0] = -50
    rules = config.tracks.model_copy(update={"vote_radius_m": 1.0, "sure_points": 6})
    network.config = config.model_copy(update={"tracks": rules})
    return Perceiver(network.config, network, "cpu")


def test_augmented_points_stay_in_their_boxes(recipe, cache):
    settings = recipe("people_scene", *SCENE)
    dataset = open_dataset(settings.data, None)
    maker, inside = StreamMaker(settings.preparer(dataset).cached(cache), dataset, settings), []
    for frame in np.concatenate([maker.stream(number) for number in range(20)]):
        own = frame["box"] != NO_BOX
        assert (own == (frame["label"] > 1)).all()
        if np.abs(frame["box_heading"][:, 2]).max() > 0.1:
            continue  # No floor was found, so z is not up, and the sums below would not hold.
        box = frame["box"][own]
        x, y, z = (frame["surface"][own, :3] - frame["box_centre"][box]).T
        angle = np.arctan2(frame["box_heading"][box, 1], frame["box_heading"][box, 0])
        local = np.column_stack([x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle), z])
        inside += (np.abs(local) < frame["box_size"][box] / 2 + 0.15).all(1).tolist()
    assert len(inside) > 200
    assert np.mean(inside) > 0.95


def test_each_tracks_records_are_upright_and_straight_ahead(recipe, cache):
    settings = recipe("people_actions", "data.episodes=2")
    records = np.concatenate(
        [open_clip(path)[0] for path in settings.preparer(open_dataset(settings.data, None)).cached(cache)]
    )
    x, y, _ = records["surface"][..., :3].astype(float).mean(1).T
    assert len(set(records["chain"])) > 1
    assert np.median(np.abs(y) / x) < 0.03
    np.testing.assert_allclose(records["pose"][:, 2, 2], 1, atol=1e-4)


def test_training_actions_leaves_the_tracker_as_it_was(folders):
    (scene_config, scene), (config, both) = map(load_model, folders)
    assert (scene_config.action_classes, config.action_classes[-2:]) == ([], ["other", "idle"])
    torch.testing.assert_close({name: both.state_dict()[name] for name in scene.state_dict()}, scene.state_dict())


def test_results_hold_tracks_with_their_points_actions_and_segments(eager_to_track, recipe):
    recording = open_dataset(recipe("people_scene", *SCENE, "data.people=2").data, None, "test").recordings[0]
    results = [eager_to_track.take(frame) for frame in recording.frames()]
    for result in results:
        visible = [track for track in result.tracks if track.visible]
        assert visible
        assert set(result.track_ids.tolist()) - {0} <= {track.id for track in visible}
        assert ((result.track_ids > 0) == (result.labels > 1)).all()
        assert result.action in {track.action for track in result.tracks}
        assert all(track.action_scores.sum() == pytest.approx(1) for track in result.tracks)
    segments = [segment for result in results for segment in result.segments] + eager_to_track.flush()
    assert segments
    assert {segment.track_id for segment in segments} <= {track.id for result in results for track in result.tracks}
    assert {"idf1", "detection_f1", "f1@50"} <= set(summarise(play_all(eager_to_track, [recording])))


def test_a_gpus_packed_answers_unpack_to_the_same(folders):
    step = Step(load_model(folders[1])[1])
    with torch.inference_mode():
        given, state = step.example(torch.device("cpu"))
        answers, _ = step.unpack(step(given, state)[0])
        torch.testing.assert_close(answers, advance(step.network, step.sampler, given, state)[1])


def test_both_networks_are_exported(folders, tmp_path):
    assert fourd("export", "--model", folders[1], "--out", tmp_path / "people.onnx") == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["people.actions.onnx", "people.onnx"]
