"""Two GPUs that are really the CPU, with faults to order and a clock that says how quick they are."""

import weakref
from types import SimpleNamespace

import torch

from fourd_perception import perceiver
from fourd_perception.runtime import device_trial, fusion
from fourd_perception.runtime.engine import CpuEngine

ILLEGAL_ACCESS = "CUDA error: an illegal memory access was encountered\nFor debugging consider CUDA_LAUNCH_BLOCKING=1"


class StandInGpu:
    def __init__(self, monkeypatch):
        self.load_error = None
        self.spoil = lambda answers: answers
        self.fails_after = None  # so many steps of one stream, and then for good
        self.only_when_fused = False  # whether `load_error` and `spoil` spare an unfused engine
        self.triton_fault = ""
        self.step_s, self.cpu_step_s, self.now = 0.002, 0.005, 0.0
        self.dead, self.engines, self.alive_at_release = False, weakref.WeakSet(), []
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch.cuda, "empty_cache", self.empty_cache)
        monkeypatch.setattr(device_trial, "time", SimpleNamespace(perf_counter=lambda: self.now))
        for module in device_trial, fusion:
            monkeypatch.setattr(module, "triton_fault", lambda device: self.triton_fault)
        monkeypatch.setattr(perceiver, "CpuEngine", lambda network: TimedEngine(network, self))
        monkeypatch.setattr(perceiver, "CudaEngine", lambda *arguments: GpuEngine(*arguments, self))

    def empty_cache(self):
        self.alive_at_release.append(len(self.engines))
        self.touch()

    def touch(self):
        if self.dead:
            raise RuntimeError(ILLEGAL_ACCESS)


class TimedEngine(CpuEngine):
    def __init__(self, network, gpu):
        self.gpu = gpu
        super().__init__(network)

    def run(self, *arguments):
        self.gpu.now += self.gpu.cpu_step_s if self.device.type == "cpu" else self.gpu.step_s
        return super().run(*arguments)


class GpuEngine(TimedEngine):
    def __init__(self, network, device, fused, gpu):
        super().__init__(network, gpu)
        self.device, self.fused = device, fused
        gpu.engines.add(self)
        if gpu.load_error and self.is_faulty:
            raise gpu.load_error()

    @property
    def is_faulty(self):
        return self.fused or not self.gpu.only_when_fused

    def run(self, *arguments):
        self.gpu.dead |= self.steps == self.gpu.fails_after
        self.gpu.touch()
        self.steps += 1
        output = super().run(*arguments)
        return output._replace(answers=self.gpu.spoil(output.answers)) if self.is_faulty else output

    def reset(self):
        self.gpu.touch()
        self.steps = 0
        super().reset()

    def tokens(self):
        self.gpu.touch()
        return super().tokens()
