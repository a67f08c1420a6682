"""Print the PyTorch for pip to install: the one that is already there, such as NVIDIA's on a Jetson, or else ours."""

from importlib import metadata

TESTED_VERSION = "2.13.0"

try:
    version = metadata.version("torch")
except metadata.PackageNotFoundError:
    version = TESTED_VERSION
print(f"torch=={version}")
