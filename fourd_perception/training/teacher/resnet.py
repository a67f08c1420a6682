"""ResNet-18 (He et al., 2016) in plain PyTorch, with the parameter names of timm's and torchvision's weights."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor, nn

WIDTHS = (64, 128, 256, 512)


class Block(nn.Module):
    """A basic residual block. One that doubles the channels halves the resolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, maps: Tensor) -> Tensor:
        """(N, inputs, H, W) -> (N, outputs, H / stride, W / stride)."""
        return (self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu())) + self.downsample(maps)).relu()


class ResNet18(nn.Sequential):
    """Its first `stages` stages: (N, 3, H, W) -> (N, WIDTHS[stages - 1], H / 2^(stages + 1), W / 2^(stages + 1))."""

    def __init__(self, stages: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.maxpool, self.relu = nn.MaxPool2d(3, 2, 1), nn.ReLU()  # The order changes only the cost.
        for stage, (inputs, outputs) in enumerate(zip((64, *WIDTHS), WIDTHS[:stages], strict=False), 1):
            self.add_module(f"layer{stage}", nn.Sequential(Block(inputs, outputs), Block(outputs, outputs)))

    def load_pretrained(self, source: str) -> None:
        """Load the weights in `source`: a safetensors file, or a model's name on Hugging Face."""
        if not Path(source).is_file():
            from huggingface_hub import hf_hub_download

            try:
                source = hf_hub_download(source, "model.safetensors")
            except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
                raise OSError(f"cannot get {source}: {error}. Offline, set teacher.weights to a local file") from error
        weights = load_file(source)
        if missing := set(self.state_dict()) - set(weights):
            raise ValueError(f"{source} is not a ResNet-18: it lacks {min(missing)}")
        self.load_state_dict(weights, strict=False)

    def train(self, mode: bool = True) -> "ResNet18":
        """Stay in evaluation mode: a chunk's frames are nearly one picture, so their batch statistics are poor."""
        return super().train(False)
