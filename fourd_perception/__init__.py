"""Live point classes, motion and actions from point cloud streams."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .perceiver import Perceiver, Result, Segment, Track

__all__ = ["Perceiver", "Result", "Segment", "Track"]


def __getattr__(name: str) -> Any:
    # PyTorch takes a second to import, which `fourd --help` should not pay.
    if name in __all__:
        from . import perceiver

        return getattr(perceiver, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
