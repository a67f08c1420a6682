"""A node's command line, with each text parameter quoted so that ROS takes a list or a number as text."""

import contextlib
import itertools
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..system.folders import private_folder
from .parameter_files import ParameterFile
from .parameter_values import text_of_argument
from .parameters import NodeParameters, PlayerParameters, RecorderParameters, parameter_types

TEXT_PARAMETERS = {
    name for name, kind in parameter_types(NodeParameters, PlayerParameters, RecorderParameters).items() if kind is str
}


@contextlib.contextmanager
def quoted_arguments(argv: Sequence[str]) -> Iterator[list[str]]:
    """Yields the arguments for `rclpy.init`, in which each parameter file is a copy that lasts for the block."""
    quoted = list(argv)
    with contextlib.ExitStack() as copies:
        for index, (option, argument) in enumerate(itertools.pairwise(argv), 1):
            if option in ("-p", "--param"):
                quoted[index] = _quote_rule(argument)
            elif option == "--params-file" and (scratch := private_folder()):
                copy = Path(copies.enter_context(tempfile.TemporaryDirectory(dir=scratch))) / Path(argument).name
                copy.write_text(ParameterFile(Path(argument)).with_quoted(TEXT_PARAMETERS), encoding="utf-8")
                quoted[index] = str(copy)
        yield quoted


def _quote_rule(rule: str) -> str:
    """A rule is `name:=value`, or `node:name:=value`."""
    target, separator, value = rule.partition(":=")
    if not separator or target.rpartition(":")[2] not in TEXT_PARAMETERS:
        return rule
    return f"{target}:={json.dumps(text_of_argument(value), ensure_ascii=False)}"
