"""Simulates launch after launch, and keeps the user informed."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TextIO

from ..errors import HostTensorError, SimulationError, UnsupportedError
from ..execution.launch import Launch, Options
from ..execution.program import load
from ..execution.timeline import Timeline
from ..memory.extents import PLACE, WRITTEN, is_array, storage_of
from .coverage import Coverage
from .repeats import Repeats, key_of

# Seconds between reports of progress.
_ON_TERMINAL, _IN_LOG = 0.5, 5.0
# In a persistent kernel, the first few programs do all the work.
_ENOUGH_TO_JUDGE = 8
_LONG_SECONDS = 60
_BENCHMARK_WORK = 20_000
_CONFIGS_IN_A_SAMPLE = 2


def _arrays(value: Any) -> Iterator[Any]:
    if isinstance(value, (tuple, list)):
        for item in value:
            if type(item) is not int:
                yield from _arrays(item)
    elif is_array(array := value.base if hasattr(value, "block_shape") else value):
        yield array


class Checker:
    def __init__(self, output: TextIO | None, options: Options, skips: bool, timeline: Timeline | None = None) -> None:
        """With `skips`, a launch that is unsupported is left out."""
        self._output, self._options, self._skips, self._timeline = output, options, skips, timeline
        self._interval = _ON_TERMINAL if output and output.isatty() else _IN_LOG
        self._next_report = 0.0
        self._repeats = Repeats()
        self._sampled: dict[Hashable, int] = {}  # with the programs left out, until those are counted
        self._scopes: list[bool] = []  # of `benchmarking`
        self.coverage = Coverage()
        self.tells_devices_apart: Callable[[], bool] = lambda: False
        # Kept here too, since the script may catch them.
        self.faults: list[SimulationError] = []
        self.skipped: list[UnsupportedError] = []

    @contextlib.contextmanager
    def benchmarking(self, is_trial: bool = False) -> Iterator[None]:
        """Nobody reads the values of a benchmark or of an autotuner's trial, so a sample of a large launch will do."""
        self._scopes.append(is_trial)
        try:
            yield
        finally:
            self._scopes.pop()

    @property
    def is_sampling(self) -> bool:
        return bool(self._scopes or self._options.programs)

    def skips_large_gemm(self) -> bool:
        """Of PyTorch's, which would take the CPU longer than the sample takes."""
        self.coverage.gemms += self.is_sampling
        return self.is_sampling

    @property
    def most_configs(self) -> int | None:
        """Of an autotuner."""
        return 1 if False in self._scopes else _CONFIGS_IN_A_SAMPLE if self._options.programs else None

    def __call__(self, compiled: Any, grid: tuple[int, ...], args: tuple[Any, ...]) -> None:
        self._check_places(compiled, args)
        key = compiled.hash, grid, key_of(args)
        if self.is_sampling and key in self._sampled:
            self.coverage.repeats += 1
            if True not in self._scopes and (left := self._sampled[key]):
                self.coverage.unsampled[compiled.name] += left
                self._sampled[key] = 0
            _forget_unwritten(args)
            return
        was_incomplete = self.coverage.is_incomplete
        try:
            self._check(compiled, grid, args, key)
        except UnsupportedError as error:
            if not self._skips:
                self.faults.append(error)
                raise
            self.skipped.append(error)
            self.coverage.unsupported[compiled.name] += 1
            _forget_unwritten(args)
            self._say(f"skipped  {compiled.name}: {error}")
        except SimulationError as error:
            self.coverage.launches += 1
            if was_incomplete:
                error.args = (
                    f"{error}\n  An earlier launch was sampled or skipped. This one may have read what it left out.",
                )
            self.faults.append(error)
            raise

    def _check_places(self, compiled: Any, args: tuple[Any, ...]) -> None:
        for at, arg in enumerate(args if self.tells_devices_apart() else ()):
            for storage in map(storage_of, () if type(arg) is int else _arrays(arg)):
                if storage is not None and storage.nbytes() and not hasattr(storage, PLACE):
                    names = getattr(getattr(compiled.src, "fn", None), "arg_names", ())
                    name = names[at] if len(names) == len(args) else f"argument {at}"
                    raise HostTensorError(f"{compiled.name}: {name} is a CPU tensor, which a kernel cannot access")

    def _check(self, compiled: Any, grid: tuple[int, ...], args: tuple[Any, ...], key: Hashable) -> None:
        start = time.monotonic()
        self._next_report = start + self._interval
        options = self._options._replace(budget=_BENCHMARK_WORK if self._scopes else None)
        launch = Launch(load(compiled), compiled, grid, args, options)
        launch.on_progress = lambda: self._report(launch, start)
        self.coverage.intended.update(map(str, launch.program.intended_lines))
        self.coverage.zero_filled += launch.zero_fill
        if launch.program.ctas > 1:
            self.coverage.clusters[compiled.name] += 1
        try:
            is_new = self._repeats.run(key, launch, self._timeline)
        finally:
            if self._output and self._output.isatty():
                self._output.write("\r\x1b[K")
        if not is_new:
            self.coverage.repeats += 1
            return
        self.coverage.launches += 1
        sample = ""
        if launch.finished < launch.size:
            left = launch.size - launch.finished
            if True in self._scopes:
                self.coverage.trials += 1
            else:
                self.coverage.unsampled[compiled.name] += left
            self._sampled[key] = left * (True in self._scopes)
            sample = f", a sample of {launch.finished:,} programs"
        self._say(f"ok  {compiled.name}, grid {grid}{sample}, {time.monotonic() - start:.1f} s")

    def _say(self, line: str) -> None:
        if self._output:
            print(line, file=self._output, flush=True)

    def _report(self, launch: Launch, start: float) -> None:
        now = time.monotonic()
        if now < self._next_report or not self._output:
            return
        self._next_report = now + self._interval
        text = f"... {launch.program.name}: {launch.finished:,} of {launch.wanted:,} programs after {now - start:.0f} s"
        if launch.finished >= _ENOUGH_TO_JUDGE and not self._scopes:
            left = (now - start) * (launch.wanted / launch.finished - 1)
            text += f", about {left:.0f} s to go" + "; --programs N checks a sample" * (left > _LONG_SECONDS)
        self._output.write(f"\r\x1b[K{text}" if self._output.isatty() else f"{text}\n")
        self._output.flush()


def _forget_unwritten(args: tuple[Any, ...]) -> None:
    """A launch that does not run may have been meant to write them."""
    for storage in map(storage_of, _arrays(args)):
        if hasattr(storage, WRITTEN):
            delattr(storage, WRITTEN)
