"""A state or a network's input is nested tuples of tensors, in which a part may be None. These walk them."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from torch import Tensor

Tree = TypeVar("Tree")


def leaves(tree: Any) -> list[Tensor]:
    """The tensors, in order."""
    return [tree] if isinstance(tree, Tensor) else [leaf for branch in tree or () for leaf in leaves(branch)]


def leaf_names(tree: Any, prefix: str) -> Iterator[str]:
    """A dotted name for each of `leaves`."""
    if isinstance(tree, Tensor):
        yield prefix
    elif tree:
        for name, branch in zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True):
            yield from leaf_names(branch, f"{prefix}.{name}")


def map_tensors(function: Callable[..., Tensor], tree: Tree, *others: Tree) -> Tree:
    """A tree of the same shape, which holds the function of each tensor and of its fellows in the other trees."""
    node: Any = tree
    if node is None or isinstance(node, Tensor):
        return tree if node is None else function(node, *others)  # type: ignore[return-value]
    branches = (map_tensors(function, *fellows) for fellows in zip(node, *others, strict=True))
    return getattr(type(node), "_make", tuple)(branches)  # type: ignore[return-value]


def with_leaves(tree: Tree, tensors: Iterator[Tensor]) -> Tree:
    """A tree of the same shape, which holds the next of these tensors."""
    return map_tensors(lambda _: next(tensors), tree)
