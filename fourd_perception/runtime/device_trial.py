"""Trying a GPU against the CPU on the warm-up frames, to see whether it is right and whether it is quicker.

An engine is opaque here. It needs only a way to make one on a device, fused or not, and to play the frames on it.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch

from ..devices import cause_of
from ..ops.neighbours import triton_fault
from ..result import Result
from .fusion import fusion_fault

AnyEngine = TypeVar("AnyEngine")
TIMED_PASSES = 2
UNFUSED = "The GPU's kernels are not fused, which is slower"
# Rounding can change which points are sampled, and so every answer a little. A broken device is far beyond these.
TOLERANCES = {"labels": 0.1, "confidence": 0.05, "moving": 0.1, "velocity": 0.1, "action_scores": 0.25}
CLOSE = 0.05  # the share of those within which two runs agree if they have sampled the same points


class TimedRun(NamedTuple):
    """One engine's results on the warm-up frames."""

    results: list[Result]
    step_ms: float


class Verdict(NamedTuple):
    """Which device the trial chose."""

    use_gpu: bool
    note: str  # why, as a sentence for the user
    broken: bool = False  # The GPU is passed over for a fault, and not merely for its speed.
    as_hoped: bool = False  # The GPU is in use, with its own kernels fused, and is the quicker.


class Trial(Generic[AnyEngine]):
    """`play` forgets all earlier frames, and then steps through the warm-up frames with the engine that it is given."""

    def __init__(
        self, make_engine: Callable[[torch.device, bool], AnyEngine], play: Callable[[AnyEngine], Iterator[Result]]
    ) -> None:
        self._make_engine, self._play = make_engine, play

    def choose(self, on_cpu: AnyEngine, gpu: torch.device, named: bool) -> tuple[AnyEngine, Verdict]:
        """The engine to go on with. A GPU that was `named` is taken however slow, and raises ValueError if broken."""
        reference = self.time_engine(on_cpu)
        try:
            return self._compare(on_cpu, reference, gpu, named)
        except Exception as error:  # CUDA, cuBLAS and Triton each have their own kinds.
            fault = f"{gpu} cannot be used: {cause_of(error)}"
        if named:
            raise ValueError(fault)
        return on_cpu, Verdict(False, f"Running on the CPU, as {fault}", broken=True)

    def time_engine(self, engine: AnyEngine) -> TimedRun:
        """The first pass compiles and allocates. Of the others, the quickest was the least disturbed."""
        passes = [self._timed_pass(engine) for _ in range(1 + TIMED_PASSES)]
        return min(passes[1:], key=lambda run: run.step_ms)

    def _compare(
        self, on_cpu: AnyEngine, reference: TimedRun, gpu: torch.device, named: bool
    ) -> tuple[AnyEngine, Verdict]:
        on_gpu, run, why_unfused = self._best_on_gpu(reference, gpu)
        times = f"a step takes {run.step_ms:.1f} ms on {gpu} and {reference.step_ms:.1f} ms on the CPU"
        if why_unfused:
            times += f". {UNFUSED}: {why_unfused}"
        if slow_kernels := triton_fault(gpu):
            times += f". {slow_kernels}"
        quicker = run.step_ms < reference.step_ms
        if named or quicker:
            note = f"Running on {gpu}, which agrees with the CPU; {times}"
            return on_gpu, Verdict(True, note, as_hoped=quicker and not slow_kernels and not why_unfused)
        return on_cpu, Verdict(False, f"Running on the CPU, which is quicker: {times}", broken=bool(slow_kernels))

    def _best_on_gpu(self, reference: TimedRun, gpu: torch.device) -> tuple[AnyEngine, TimedRun, str]:
        """The fused engine if it is sound. Otherwise the unfused one, and why."""
        fused, why_unfused = None, fusion_fault(gpu)
        if not why_unfused:
            try:
                fused = self._checked(reference, gpu, fused=True)
            except Exception as error:  # A compiler can fail in any way.
                why_unfused = cause_of(error)
        # A compiler's mistake can be slight, so its answers must be close to the CPU's or to the unfused graph's.
        if fused and not _beyond(differences(fused[1].results, reference.results), CLOSE):
            return *fused, ""
        unfused = self._checked(reference, gpu, fused=False)
        if fused:
            if not (apart := _beyond(differences(fused[1].results, unfused[1].results), CLOSE)):
                return *fused, ""
            why_unfused = f"fusing changes its answers: {apart}"
        return *unfused, why_unfused

    def _checked(self, reference: TimedRun, gpu: torch.device, fused: bool) -> tuple[AnyEngine, TimedRun]:
        engine = self._make_engine(gpu, fused)
        run = self.time_engine(engine)
        if fault := disagreement(differences(run.results, reference.results)):
            raise ValueError(fault)
        return engine, run

    def _timed_pass(self, engine: AnyEngine) -> TimedRun:
        results, start = [], time.perf_counter()
        for result in self._play(engine):
            _ = result.labels  # Bringing the answers to the host is part of the cost.
            results.append(result)
        return TimedRun(results, 1e3 * (time.perf_counter() - start) / len(results))


def differences(results: Sequence[Result], reference: Sequence[Result]) -> dict[str, float]:
    """How far apart two runs over the same frames are, for each key of TOLERANCES. 0 is not at all, and 1 wholly."""

    def both(name: str) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate([getattr(r, name) for r in results]), np.concatenate(
            [getattr(r, name) for r in reference]
        )

    found = {name: float(np.not_equal(*both(name)).mean()) for name in ("labels", "moving")}
    found["confidence"] = float(np.abs(np.subtract(*both("confidence"))).mean())
    velocity, wanted = both("velocity")
    speed = np.linalg.norm(wanted, axis=1).mean()
    found["velocity"] = float(np.linalg.norm(velocity - wanted, axis=1).mean() / (1 + speed))
    if reference[0].action_scores is not None:
        found["action_scores"] = float(np.abs(np.subtract(*both("action_scores"))).sum() / (2 * len(reference)))
    return found


def disagreement(found: dict[str, float]) -> str:
    """What is wrong with answers that have these differences from the CPU's; empty if nothing is."""
    beyond = _beyond(found, 1)
    return f"its answers differ from the CPU's: {beyond}" if beyond else ""


def _beyond(found: dict[str, float], strictness: float) -> str:
    return ", ".join(f"{name} by {share:.1%}" for name, share in found.items() if share > strictness * TOLERANCES[name])
