"""Times GPU work in short, interleaved bursts."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

Key = TypeVar("Key")

GRAPH_BELOW_SECONDS = 150e-6
"""Python cannot launch shorter kernels as fast as the GPU runs them."""

_HEAD_START_CYCLES = 1_000_000
OPERATOR_HEAD_START = 30_000_000
"""Cycles in which the host queues a whole burst of PyTorch operators that are written in Python."""

_SHORT_SECONDS = 1e-3
_MOST_GRAPH_NODES = 64
_MOST_RESTORES = 8


class Sampling(NamedTuple):
    rounds: int
    burst: float  # seconds of work in one timing
    rest: float  # seconds ahead of each timing: the card throttles on power
    head_start: int = _HEAD_START_CYCLES

    def __str__(self) -> str:
        return f"Medians of {self.rounds} interleaved bursts of {1e3 * self.burst:g} ms, {1e3 * self.rest:g} ms apart."


def _elapsed(
    work: Callable[[], Any], times: int, *, lead_in: bool = False, head_start: int = _HEAD_START_CYCLES
) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    # The GPU spins while the host queues the work, so the events measure no launch latency.
    torch.cuda._sleep(head_start)
    if lead_in:
        work()
    start.record()
    for _ in range(times):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / times


class Timer:
    """Times one kernel, given a call of it for each set of tensors. The current stream must not be the default one."""

    def __init__(self, calls: Sequence[Callable[[], Any]]) -> None:
        cycle = itertools.cycle(calls)
        self._work: Callable[[], Any] = lambda: next(cycle)()
        self._calls = calls  # keeps alive the tensors that a graph points to
        self._launches = 1
        self._work()
        self.estimate = _elapsed(self._work, 1)

    def capture(self) -> None:
        """From now on, replay a CUDA graph of many launches."""
        wanted = min(_MOST_GRAPH_NODES, _SHORT_SECONDS / 2 / self.estimate)
        self._launches = math.ceil(wanted / len(self._calls)) * len(self._calls)
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        for _ in range(self._launches):
            self._work()
        graph.capture_end()
        self._work = graph.replay
        self.estimate = _elapsed(self._work, 1, lead_in=True) / self._launches

    def burst(self, seconds: float, head_start: int = _HEAD_START_CYCLES) -> float:
        """Seconds for one launch, from about `seconds` of them. The host has `head_start` cycles to get ahead."""
        step = self.estimate * self._launches
        return (
            _elapsed(self._work, max(1, round(seconds / step)), lead_in=step < _SHORT_SECONDS, head_start=head_start)
            / self._launches
        )


class RestoringTimer:
    """Times a kernel that must not run on its own results. Memory is put back ahead of each launch, off the clock."""

    def __init__(self, call: Callable[[], Any], restore: Callable[[], Any]) -> None:
        self._call, self._restore = call, restore
        self.estimate = self._once(_HEAD_START_CYCLES)

    def _once(self, head_start: int) -> float:
        self._restore()
        return _elapsed(self._call, 1, head_start=head_start)

    def burst(self, seconds: float, head_start: int = _HEAD_START_CYCLES) -> float:
        launches = min(_MOST_RESTORES, max(1, round(seconds / self.estimate)))
        return statistics.median(self._once(head_start) for _ in range(launches))


def interleave(timers: Mapping[Key, Timer | RestoringTimer], sampling: Sampling) -> dict[Key, list[float]]:
    """Each timer's time in each round. The order rotates, so none always follows the same other."""
    keys = list(timers)
    rounds: dict[Key, list[float]] = {key: [] for key in keys}
    for round_ in range(sampling.rounds):
        for at in range(len(keys)):
            key = keys[(at + round_) % len(keys)]
            # One launch can outlast a burst, and then needs a longer rest.
            time.sleep(max(sampling.rest, 2 * timers[key].estimate))
            rounds[key].append(timers[key].burst(sampling.burst, sampling.head_start))
    return rounds
