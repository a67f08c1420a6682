"""The state is nested named tuples of tensors. These walk it."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor

Tree = TypeVar("Tree")


def leaves(tree: Any) -> list[Tensor]:
    return [tree] if isinstance(tree, Tensor) else [leaf for branch in tree for leaf in leaves(branch)]


def map_tensors(function: Callable[..., Tensor], tree: Tree, *others: Tree) -> Tree:
    node: Any = tree
    if isinstance(node, Tensor):
        return function(node, *others)  # type: ignore[return-value]
    return type(node)(*(map_tensors(function, *branches) for branches in zip(node, *others, strict=True)))
