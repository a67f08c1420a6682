import math

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from fourd_perception.datasets import open_dataset
from fourd_perception.datasets.records import to_tensors
from fourd_perception.datasets.thumbnails import jitter
from fourd_perception.model.blocks import TransformerLayer
from fourd_perception.model.timeline import FRAME_WIDTH
from fourd_perception.runtime.step import State
from fourd_perception.training.learner import Learner
from fourd_perception.training.streams import Batches, StreamMaker
from fourd_perception.training.teacher.image_transformer import SlidingWindow, nearness_bias, temporal_gradient
from fourd_perception.training.teacher.losses import temporal_consistency, temporal_contrast
from fourd_perception.training.teacher.resnet import ResNet18
from fourd_perception.training.teacher.teacher import image_rows
from fourd_perception.training.trainer import describe

TEACHER_LOSSES = ["image_action", "image_point", "contrast", "gradient_image", "point_image"]


def learner_and_batch(recipe, data, cache):
    dataset = open_dataset(recipe.data, data)
    maker = StreamMaker(recipe.preparer(dataset).cached(cache), dataset, recipe)
    learner = Learner(recipe, describe(recipe, dataset), torch.arange(len(dataset.point_classes)).clamp_max(1.0))
    return learner, to_tensors(Batches(maker, 2, 6).next()[0], torch.device("cpu"))


@pytest.fixture
def taught(recipe, cache):
    return learner_and_batch(recipe("tabletop", "teacher.kind=x4d", "teacher.trunk_rate=0.001"), None, cache)


def test_point_outputs_are_the_same_with_and_without_images(taught):
    learner, batch = taught
    seen, teacher = [], learner.eval().teacher
    learner.network.register_forward_hook(lambda module, inputs, outputs: seen.append(outputs[0]))
    for learner.teacher, images in [(teacher, batch["image"]), (teacher, 255 - batch["image"]), (None, None)]:
        learner(batch | {"image": images}, State.initial(learner.network, 2), 0)
    torch.testing.assert_close(seen[0], seen[1], atol=0, rtol=0)
    torch.testing.assert_close(seen[0], seen[2], atol=0, rtol=0)


@pytest.mark.parametrize("name", TEACHER_LOSSES)
def test_each_teacher_loss_reaches_what_it_should(taught, name):
    learner, batch = taught
    learner(batch, State.initial(learner.network, 2), 0)[0][name].backward()
    assert learner.teacher.branch.gradient_encoder.trunk.conv1.weight.grad.abs().sum() > 0
    gradient = learner.network.backbone.edge[0].weight.grad
    assert (gradient is not None and gradient.abs().sum() > 0) == (name not in ("contrast", "gradient_image"))


def test_export_drops_the_teacher(taught):
    learner = taught[0]
    exported = learner.export(learner.network)[1].state_dict()
    torch.testing.assert_close(exported, learner.network.state_dict())
    assert len(exported) < len(learner.state_dict())


def test_the_two_halves_are_one_masked_transformer():
    layer, (points, images), time = (
        TransformerLayer(FRAME_WIDTH),
        torch.randn(2, 1, 5, FRAME_WIDTH),
        torch.arange(5.0)[None],
    )
    bias = nearness_bias(time).repeat(1, 1, 2, 2)
    bias[..., :5, :] += torch.full((5, 10), -torch.inf).triu(1)  # Points read neither later points nor any image.
    whole = layer(torch.cat([points, images], 1), bias)
    torch.testing.assert_close(whole[:, :5], layer(points, bias[..., :5, :5]), atol=1e-5, rtol=0)
    torch.testing.assert_close(whole[:, 5:], image_rows(layer, points, images, time), atol=1e-5, rtol=0)


def test_contrast_on_paper():
    # Each of the first two has one positive at similarity 1 and one negative at 0. The third has no positive.
    features, actions = torch.tensor([[1.0, 0], [2, 0], [0, 1], [1, 1]]), torch.tensor([0, 0, 1, -1])
    assert temporal_contrast(features, actions, 0.5).item() == pytest.approx(math.log(1 + math.exp(-2)))


def test_consistency_on_paper():
    # Each frame of the first is the next of the second. So advance is met, and lag finds no frame that it wants.
    second = torch.eye(4)[None, :3]
    advance, lag = math.log(1 + math.exp(-1)), math.log(2)
    assert temporal_consistency(torch.eye(4)[None, 1:], second, 1).item() == pytest.approx((advance + lag) / 2)


def test_gradient_stride_and_window_size():
    ramp = torch.tensor([0.0, 1, 4, 9, 16]).view(1, 5, 1)
    assert temporal_gradient(ramp, 2).flatten().tolist() == [-4, -8, -12, -12, -12]
    assert (3 * SlidingWindow(3)(ramp)).flatten().tolist() == pytest.approx([1, 5, 14, 29, 41])


def test_labels_land_on_their_pixels_in_depth_images_after_augmentation(recipe, msr_files, cache):
    _, batch = learner_and_batch(recipe("people", "teacher.kind=x4d", "teacher.image_size=64"), msr_files, cache)
    torch.manual_seed(0)
    images, pixels = (values.flatten(0, 1) for values in jitter(batch["image"], batch["pixel"].float()))
    inside = (pixels.abs() < 0.95).all(-1)
    at_points = torch.nn.functional.grid_sample(images, pixels.nan_to_num()[:, None], align_corners=False)[:, 0, 0]
    assert inside.sum() > 50
    assert at_points[inside].mean() > images[:, 0].mean() + 0.3


def test_weights_load_from_a_file_and_others_are_refused(tmp_path):
    whole, part = ResNet18(4), ResNet18(2)
    assert sum(weight.numel() for weight in whole.parameters()) == 11_176_512  # ResNet-18 without its classifier
    save_file(whole.state_dict(), tmp_path / "whole.safetensors")
    part.load_pretrained(str(tmp_path / "whole.safetensors"))
    assert torch.equal(part.layer2[1].conv2.weight, whole.layer2[1].conv2.weight)
    save_file(part.state_dict(), tmp_path / "part.safetensors")
    with pytest.raises(ValueError, match="lacks layer3"):
        whole.load_pretrained(str(tmp_path / "part.safetensors"))


def test_the_pretrained_weights_fit_and_see(frames):
    trunk = ResNet18(4).eval()
    try:
        trunk.load_pretrained("timm/resnet18.a1_in1k")
    except OSError as error:
        pytest.skip(str(error))
    images = np.stack([frames[0].image, frames[1].image, np.random.default_rng(0).integers(256, size=(120, 160, 3))])
    first, second, noise = trunk(torch.tensor(images).permute(0, 3, 1, 2) / 58 - 2).mean((2, 3))
    assert first.dist(second) < first.dist(noise) / 2
