"""How far a run has got, in words for its user."""

from typing import NamedTuple

STARVED_SHARE = 0.25  # of the time spent waiting for a core
FEW_STEPS = 100


class Progress(NamedTuple):
    """The steps of one stage of training."""

    steps: int  # done so far, in this run of the command and in earlier ones
    planned: int
    waiting_share: float = 0.0  # of this run's time, in which other programs had the cores

    @property
    def finished(self) -> bool:
        """Whether it has had all of its steps."""
        return self.steps >= self.planned

    def __str__(self) -> str:
        return f"{self.steps:,} of {self.planned:,} steps"


def advice(*stages: Progress) -> list[str]:
    """What to tell the user of a run that time cut short. There is nothing to tell if its last stage finished."""
    if stages[-1].finished:
        return []
    lines = []
    if (waiting := max(stage.waiting_share for stage in stages)) > STARVED_SHARE:
        lines.append(f"The machine was busy: training waited for a core for {waiting:.0%} of its time.")
    if sum(stage.steps for stage in stages) < FEW_STEPS:
        lines.append("With so few steps the model is barely trained.")
    return [*lines, "The time ran out. To train further, run the same command again, with the --minutes to add."]
