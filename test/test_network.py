import numpy as np
import pytest
import torch
from helpers import SCAN, VARIANTS
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from fourd_perception import Perceiver
from fourd_perception.datasets import open_dataset
from fourd_perception.datasets.cache import Preparer
from fourd_perception.datasets.settings import DataSettings
from fourd_perception.frontend import association
from fourd_perception.frontend.history import Frames
from fourd_perception.frontend.samplers import sampler_for
from fourd_perception.ops.neighbours import farthest_points
from fourd_perception.ops.trees import leaves, map_tensors
from fourd_perception.runtime.cuda import advance
from fourd_perception.runtime.step import State, StepInput, predict
from fourd_perception.types import Recording


class NoHostData(TorchDispatchMode):
    """A tensor made from Python numbers is copied from the host, which a CUDA graph cannot capture."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function is not torch.ops.aten.lift_fresh.default
        return function(*args, **kwargs or {})


def random_frames(length, rate_hz=15, size=128):
    generator = torch.Generator().manual_seed(0)
    surface = torch.rand(2, 1, size, 6, generator=generator) + 0.05 * torch.rand(
        2, length, size, 6, generator=generator
    )
    pose = torch.eye(4, dtype=torch.float64).repeat(2, length, 1, 1)
    pose[..., :3, 3] = 0.01 * torch.rand(2, length, 3, generator=generator)
    time = ((0.5 + torch.rand(2, length, generator=generator).double()) / rate_hz).cumsum(1)
    return Frames(surface, pose, time, torch.zeros(2, length, dtype=torch.int32))


@torch.no_grad()
def in_chunks(network, frames, chunk):
    state, parts = State.initial(network, len(frames.time)), []
    for start in range(0, frames.time.shape[1], chunk):
        prediction, state = predict(network, Frames(*(field[:, start : start + chunk] for field in frames)), state)
        per_point = (values.unflatten(0, prediction.onset.shape) for values in prediction.points[:3])
        parts.append((prediction.action, prediction.onset, *per_point))
    return [torch.cat(field, 1) for field in zip(*parts, strict=True)]


@pytest.mark.parametrize("rate_hz", [15, 120])
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_frame_by_frame_equals_the_batched_pass(untrained, variant, rate_hz):
    network, frames = untrained(**variant)[1], random_frames(40, rate_hz)
    torch.testing.assert_close(in_chunks(network, frames, 1), in_chunks(network, frames, 40), atol=2e-3, rtol=0)


def test_a_scan_frame_by_frame_equals_the_batched_pass(untrained):
    network, frames = untrained(**SCAN)[1], random_frames(9, 10, 512)
    torch.testing.assert_close(in_chunks(network, frames, 1)[:3], in_chunks(network, frames, 9)[:3], atol=2e-3, rtol=0)


def test_a_frame_is_compared_only_with_its_own_chain(untrained):
    network, frames = untrained(**SCAN | {"memory": (), "traces": 0})[1], random_frames(6, 10, 512)
    frames.chain[:, 1::2] = 1
    before = in_chunks(network, frames, 1)[2]
    frames.surface[:, 1::2] += 0.3
    after = in_chunks(network, frames, 1)[2]
    assert torch.equal(before[:, ::2], after[:, ::2])
    assert not torch.equal(before[:, 1::2], after[:, 1::2])


def test_tokens_beyond_the_range_expire(untrained):
    network, frames = untrained()[1], random_frames(2)
    frames.pose[:, 1, 0, 3] = 6
    with torch.no_grad():
        tokens = predict(network, frames, State.initial(network, 2))[1].geometry.tokens
    assert (tokens.position[tokens.age < 3].norm(dim=-1) * network.settings.radius < 4).all()


def test_the_live_step_equals_training_on_the_same_recording(untrained, frames):
    description, network = untrained()
    dataset = open_dataset(DataSettings(name="tabletop_simulator"), None)
    clip = Preparer(dataset, description.network, description.range_m).prepare(
        Recording("x", lambda: iter(frames[:30]))
    )
    batch = Frames(*(torch.from_numpy(clip[name].copy()) for name in ("surface", "pose", "time", "chain")))
    batched = in_chunks(network, batch._replace(surface=batch.surface.float()), 16)[0][0].softmax(-1)
    perceiver = Perceiver(description, network, "cpu")
    live = [perceiver.step(frame.points, frame.stamp_ns) for frame in frames[:30]]
    np.testing.assert_allclose([result.pose for result in live], clip["pose"][0], atol=1e-9)
    assert batched.std(0).mean() > 0.005
    # The cache holds half precision.
    np.testing.assert_allclose([result.action_scores for result in live], batched, atol=0.005)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_changing_a_later_frame_changes_no_earlier_output(untrained, variant):
    network, frames = untrained(**variant)[1], random_frames(12)
    before = in_chunks(network, frames, 12)
    frames.surface[:, 8] += 0.2 * torch.rand(2, 128, 6)
    frames.pose[:, 8, 0, 3] += 0.1
    for old, new in zip(before, in_chunks(network, frames, 12), strict=True):
        assert torch.equal(old[:, :8], new[:, :8])
        assert not torch.equal(old[:, 9:], new[:, 9:])


@torch.no_grad()
def test_the_state_keeps_its_size_and_stays_bounded(untrained):
    network = untrained()[1]
    initial = State.initial(network, 2)
    _, state = predict(network, random_frames(150), initial)
    assert [(leaf.shape, leaf.dtype) for leaf in leaves(state)] == [
        (leaf.shape, leaf.dtype) for leaf in leaves(initial)
    ]
    assert 0 < state.network.scene.geometry.abs().max() <= 1
    assert 0 < state.network.scene.motion.abs().max() <= 1


@pytest.mark.parametrize("variant", [*VARIANTS, SCAN], ids=str)
def test_the_step_never_reads_a_tensors_values(untrained, variant):
    """Fake tensors have no values, so this fails on anything that would break a CUDA graph by waiting for one."""
    network = untrained(**variant)[1]
    given, initial = StepInput.example(network.settings.candidates), State.initial(network, 1)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode, NoHostData(), torch.no_grad():
        fakes = map_tensors(mode.from_tensor, (given, initial))
        _, answers, state = advance(network, sampler_for(network.settings), *fakes)
    assert answers.label.shape == (network.settings.samples,)
    assert [leaf.shape for leaf in leaves(state)] == [leaf.shape for leaf in leaves(initial)]


@pytest.mark.parametrize("variant", [VARIANTS[0], SCAN], ids=str)
def test_training_never_reads_a_tensors_values(untrained, variant):
    """Each such read would make the host wait for a GPU."""
    network = untrained(**variant)[1].train()
    given = random_frames(3, size=network.settings.samples), State.initial(network, 2)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode, NoHostData():
        prediction, _ = predict(network, *map_tensors(mode.from_tensor, given), slice(0, None, 2))
    assert prediction.points.moving.shape == (3, network.settings.samples)


def shifted(tokens, age, anchors, velocity):
    """For a still sensor, and a second between frames."""
    fields = tokens, age, torch.eye(4)[None], torch.zeros(1, 3), anchors, velocity, torch.ones(1)
    return association.shift_tokens(*fields, 1.0, 100.0, 3.0, 0.4)


def test_tokens_follow_the_flow_only_where_there_is_some():
    tokens, flow = torch.tensor([[[0.0, 0, 0], [9, 0, 0]]]), torch.tensor([[[0.0, 2, 0]]])
    pool = shifted(tokens, torch.zeros(1, 2), flow, flow)[0]
    torch.testing.assert_close(pool[:, :2], torch.tensor([[[0.0, 2, 0], [9, 0, 0]]]), atol=0.11, rtol=0)


def test_merging_keeps_hidden_tokens_and_gives_expired_slots_to_new_ones():
    tokens, anchors = torch.tensor([[[0.0, 0, 0], [9, 0, 0], [0, 9, 0]]]), torch.tensor([[[0.1, 0, 0], [0, 0, 5]]])
    pool, weights, age = shifted(tokens, torch.tensor([[0.0, 1, 3]]), anchors, torch.zeros_like(anchors))
    kept = farthest_points(pool, weights, 3)
    position, age, *_ = association.merge_tokens(pool, age, kept, torch.tensor([0.1]), 3.0, 3.0)
    ages = {tuple(at): round(seconds, 2) for at, seconds in zip(position[0].tolist(), age[0].tolist(), strict=True)}
    assert ages == {(0, 0, 0): 0, (9, 0, 0): 1.1, (0, 0, 5): 0}
