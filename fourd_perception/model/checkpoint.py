"""A model is a folder: `model.yaml` and `weights.safetensors`. Loading one runs no code from it."""

from pathlib import Path

import safetensors.torch
import yaml

from ..config import FORMAT_VERSION, ModelConfig
from ..system.files import atomically, read_yaml
from .network import Network

SHIPPED = Path(__file__).parents[1] / "weights"
MAX_WEIGHT_BYTES = 1 << 30


def shipped_names() -> list[str]:
    """The models that come with the package."""
    return sorted(path.parent.name for path in SHIPPED.glob("*/model.yaml"))


def save_model(folder: Path, description: ModelConfig, network: Network) -> None:
    """Write a model's folder, so that a crash leaves no file half written."""
    folder.mkdir(parents=True, exist_ok=True)
    with atomically(folder / "weights.safetensors") as path:
        path.write_bytes(safetensors.torch.save({name: value.cpu() for name, value in network.state_dict().items()}))
    with atomically(folder / "model.yaml") as path:
        text = yaml.safe_dump(description.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
        path.write_text(text, encoding="utf-8")


def model_folder(name_or_folder: str | Path) -> Path:
    """A shipped name wins over a folder of that name in the working directory; write `./people` for the folder."""
    return SHIPPED / name_or_folder if name_or_folder in shipped_names() else Path(name_or_folder).expanduser()


def load_model(name_or_folder: str | Path) -> tuple[ModelConfig, Network]:
    """A shipped model, or the one in a folder, ready to run."""
    folder = model_folder(name_or_folder)
    path = folder / "model.yaml"
    if not path.is_file():
        raise FileNotFoundError(
            f"{str(name_or_folder)!r} is neither a shipped model ({', '.join(shipped_names())}) "
            "nor a folder with a model.yaml"
        )
    values = read_yaml(path)
    version = values.get("format_version") if isinstance(values, dict) else None
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format version {version}, and this release reads 1 to {FORMAT_VERSION}: "
            "it is damaged, or needs a newer fourd_perception"
        )
    description = ModelConfig.parse(_upgraded(values), path)
    path = folder / "weights.safetensors"
    if path.stat().st_size > MAX_WEIGHT_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_WEIGHT_BYTES:,} bytes")
    network = Network(description)
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged, or does not belong with its model.yaml: {error}") from None
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise ValueError(f"{path} is damaged: some of its weights are not finite")
    return description, network.eval().requires_grad_(False)


def _upgraded(values: dict) -> dict:
    """An earlier format's settings, with what that release did where it had no key."""
    if values["format_version"] < 3 and isinstance(network := values.get("network", {}), dict):
        implied = yaml.safe_load(Path(__file__).with_name("format_2.yaml").read_bytes())
        values = values | {"network": implied | network}
    return values | {"format_version": FORMAT_VERSION}
