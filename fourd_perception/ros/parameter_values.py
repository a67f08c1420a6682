"""A parameter's value in its declared type, however the user wrote it."""

import contextlib
from typing import Any

import yaml

BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def converted(name: str, kind: Any, value: Any) -> Any:
    """The value as a `kind`: str, bool, int or float. A list becomes text, with spaces between its items."""
    if kind is str:
        is_list = not isinstance(value, str | int | float)
        return " ".join(map(str, value)) if is_list else str(value)
    with contextlib.suppress(KeyError, ValueError):
        if kind is bool:
            return BOOLEANS[str(value).strip().lower()]
        number = float(str(value))
        if kind is float or number.is_integer():
            return kind(number)
    wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
    raise ValueError(f"{name} must be {wanted}, not {value!r}")


def text_of_argument(typed: str) -> str:
    """The text that a command-line value stands for: a list's items, what is inside quotes, or else just itself."""
    # launch_ros's SetParameter writes a list as a Python tuple.
    is_tuple = typed.startswith("(") and typed.endswith(")") and "," in typed
    source = f"[{typed[1:-1]}]" if is_tuple else typed
    if source.lstrip().startswith(("[", "'", '"')):
        with contextlib.suppress(yaml.YAMLError, ValueError):
            if node := yaml.compose(source, yaml.SafeLoader):
                return text_of_yaml(node)
    return typed


def text_of_yaml(node: yaml.Node) -> str:
    """A YAML value as it was spelt, so that `007` and `no` stay text. Raises ValueError for a mapping."""
    if isinstance(node, yaml.SequenceNode):
        return " ".join(text_of_yaml(item) for item in node.value)
    if isinstance(node, yaml.ScalarNode):
        return node.value
    raise ValueError(f"line {node.start_mark.line + 1} should have a value or a list, not a mapping")
