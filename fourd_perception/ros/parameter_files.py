"""ROS parameter files, read with each value as it was spelt.

ROS's own parser gives up on lists that users do write: an empty one, or one such as `[-1, 1.5, base_link]`.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import yaml

from .parameter_values import text_of_yaml

TEXT_TAG = yaml.SafeLoader.DEFAULT_SCALAR_TAG


class ParameterFile:
    """Raises ValueError, with the file's name, if it cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        except (OSError, yaml.YAMLError) as error:
            raise ValueError(f"cannot read the parameter file {path}: {error}") from None
        self._sections = list(_sections(self._root, ""))

    @property
    def node_names(self) -> list[str]:
        """The full names, or patterns, that head its sections."""
        return [pattern for pattern, _ in self._sections]

    def values(self, node_names: Collection[str], keys: Collection[str]) -> dict[str, str]:
        """Those of the keys that it sets for a node with any of these full names. A later section wins."""
        return {
            key.value: self._text(value)
            for pattern, section in self._sections
            if any(_matches(pattern, name) for name in node_names)
            for key, value in section.value
            if key.value in keys
        }

    def with_quoted(self, keys: Collection[str]) -> str:
        """The file's YAML, with each of these keys' values as one quoted string."""
        for _, section in self._sections:
            for index, (key, value) in enumerate(section.value):
                if key.value in keys and not isinstance(value, yaml.MappingNode):
                    section.value[index] = (key, yaml.ScalarNode(TEXT_TAG, self._text(value), style='"'))
        return yaml.serialize(self._root, allow_unicode=True) if self._root else ""

    def _text(self, value: yaml.Node) -> str:
        try:
            return text_of_yaml(value)
        except ValueError as error:
            raise ValueError(f"in {self.path}, {error}") from None


def _sections(node: yaml.Node | None, name: str) -> Iterator[tuple[str, yaml.MappingNode]]:
    """Each `ros__parameters`, with the node's name. The keys above it are that name's parts."""
    if not isinstance(node, yaml.MappingNode):
        return
    for key, value in node.value:
        if key.value != "ros__parameters":
            yield from _sections(value, f"{name}/{str(key.value).strip('/')}")
        elif name and isinstance(value, yaml.MappingNode):
            yield name, value


def _matches(pattern: str, name: str) -> bool:
    """`*` stands for one part of a name, and `**` for any number of them."""
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    parts = [wildcards.get(part, f"/{re.escape(part)}") for part in pattern.split("/")[1:]]
    return re.fullmatch("".join(parts), name) is not None
