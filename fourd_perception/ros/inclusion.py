"""Which include brought in the launch file that is being run, and so which arguments were meant for it.

`launch` keeps the arguments of every file in one dictionary, and does not tell a file who included it. But it visits
entities by recursion, from Humble to Rolling, so the includes are on the call stack.
"""

import inspect
from typing import Any, NamedTuple

from launch import LaunchContext, LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.utilities import (
    normalize_to_list_of_substitutions,
    perform_substitutions,
    visit_all_entities_and_collect_futures,
)


class Inclusion(NamedTuple):
    """One `IncludeLaunchDescription` that is being run."""

    action: IncludeLaunchDescription
    context: LaunchContext
    is_outermost: bool  # `ros2 launch` includes the file that it is given, with the command line's arguments.

    def argument_names(self) -> set[str]:
        """The names that this include passes."""
        return {
            perform_substitutions(self.context, normalize_to_list_of_substitutions(name))
            for name, _ in self.action.launch_arguments
        }


def current_inclusion() -> Inclusion | None:
    """The innermost include that `launch` is visiting, if any."""
    visits = _visits()
    includes = [visit for visit in visits if isinstance(visit["entity"], IncludeLaunchDescription)]
    if not includes:
        return None
    # Two descriptions are the root and the included file. An include that a parent's timer starts has no root.
    descriptions = [visit for visit in visits if isinstance(visit["entity"], LaunchDescription)]
    is_outermost = len(includes) == 1 and len(descriptions) == 2
    return Inclusion(includes[0]["entity"], includes[0]["context"], is_outermost)


def _visits() -> list[dict[str, Any]]:
    """The arguments of each visit that is under way, the innermost first."""
    visits = []
    frame = inspect.currentframe()
    while frame:
        if frame.f_code is visit_all_entities_and_collect_futures.__code__:
            visits.append(dict(frame.f_locals))
        frame = frame.f_back
    return visits
