"""The optional dependencies, and how to install one that a command lacks. A robot needs none of them."""

import importlib.util
import json
import shlex
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlparse

# The modules of each extra in setup.py.
EXTRAS = {
    "train": ("accelerate", "h5py", "huggingface_hub", "motmetrics", "tensorboard"),
    "simulate": ("anny", "fast_simplification", "mujoco", "trimesh"),
    "label": ("av",),
    "bench": ("kiss_icp", "pyarrow"),
}


def require(*modules: str) -> None:
    """Raise ModuleNotFoundError now, and not after slow work, if one of these modules is not installed."""
    for module in modules:
        if not importlib.util.find_spec(module):
            raise ModuleNotFoundError(f"No module named {module!r}", name=module)


def missing_extra_message(error: BaseException) -> str | None:
    """What to install, if the error is a failed import of an extra's module, and otherwise None."""
    if not isinstance(error, ModuleNotFoundError):
        return None
    module = (error.name or "").partition(".")[0]
    for extra, modules in EXTRAS.items():
        if module in modules:
            return f"this needs {module}, which is in the `{extra}` extra. Install it with: {install_command(extra)}"
    return None


def install_command(extra: str) -> str:
    """The pip command that adds an extra to this Python. It gives a path, as the project is not on PyPI."""
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "setup.py").exists():  # The package runs from its checkout, and should go on doing so.
        source = ["-e", f"{checkout}[{extra}]"]
    else:
        source = [f"{_installed_from() or 'PATH/TO/fourd_perception'}[{extra}]"]
    return shlex.join([sys.executable, "-m", "pip", "install", *source])


def _installed_from() -> Path | None:
    """The folder or wheel that pip installed the package from (PEP 610), if it is still there."""
    for distribution in metadata.distributions(name="fourd_perception"):
        url = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
        source = Path(unquote(url.path))
        if url.scheme == "file" and source.exists():
            return source
    return None
