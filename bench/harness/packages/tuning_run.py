"""Checks and times the kernels that one call of another project launches, under stock and under each schedule."""

import contextlib
import functools
import math
import os
import statistics
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import torch
import triton
from triton.runtime import Autotuner, JITFunction

from ..compiling import COMPILE_SECONDS, build_launcher
from ..gpu_lock import GpuLock
from ..timing import GRAPH_BELOW_SECONDS, RestoringTimer, Sampling, Timer, interleave
from ..workers import WorkerError, run_all, watch
from .launches import (
    FAST,
    STOCK,
    TUNED,
    Labels,
    Launch,
    Snapshot,
    decision,
    fits,
    has_dot_loop,
    is_default,
    offered,
    tolerance,
)

STOCK_RUNS = "stock runs"
# A config that stock runs this many times slower than its best is not compiled with the passes.
HOPELESS = 2.0
_FINALISTS = 3
_PICK, FINAL = Sampling(1, 0.002, 0.002), Sampling(7, 0.004, 0.02)
_UNTIMED = 1.0

Entry = tuple[int, str | None]  # a config's index, and a schedule
_LIBRARY: Entry = -1, "library"


class Result(NamedTuple):
    config: str
    schedule: str | None
    decision: str
    is_stock: bool  # whether the binary is stock's
    seconds: float
    facts: dict[str, Any] | None = None


class Row(NamedTuple):
    kernel: str
    has_dot_loop: bool
    finalists: list[Result]
    all: list[Result]
    faults: list[str]
    restored: bool = False  # whether memory was put back ahead of each timed launch
    library: float | None = None  # the seconds of the case's library call, timed beside the finalists

    def best(self, *schedules: str | None) -> Result:
        return min((each for each in self.finalists if each.schedule in schedules), key=lambda each: each.seconds)

    def tuned(self, default: str) -> Result:
        """The best of all schedules with that default's numerics."""
        names = (each.schedule for each in self.finalists)
        return self.best(*(name for name in names if name and name.startswith(FAST) == default.startswith(FAST)))

    def as_json(self) -> dict[str, Any]:
        lists = {name: [result._asdict() for result in getattr(self, name)] for name in ("finalists", "all")}
        return {**self._asdict(), **lists}


class Configs:
    """One launch under each of its kernel's configs, and the memory that it starts from."""

    def __init__(self, label: str, launches: Sequence[Launch], titles: list[str]) -> None:
        self.label, self.launches, self.titles = label, launches, titles
        self.before = Snapshot(launches[0])
        self.kernels: dict[Entry, Any] = {}
        self.can_repeat = True
        self._written: set[int] = set()

    def try_stock(self, index: int) -> None:
        """Finds out whether a launch may run on its own results. Integers may be indices, so those never are tried."""
        self.before.restore()
        self.launches[index](STOCK)
        self._written |= self.before.changed()
        self.can_repeat &= self.before.are_floats(self._written)
        if self.can_repeat:
            once = Snapshot(self.launches[index])
            self.launches[index](STOCK)
            self.can_repeat = once.holds()

    def agrees(self, index: int, schedule: str | None) -> bool:
        self.before.restore()
        atomic = "tt.atomic_rmw fadd" in self.launches[index](STOCK).asm["ttir"]
        wanted = Snapshot(self.launches[index])
        self.before.restore()
        self.launches[index](schedule)
        return wanted.holds(tolerance(schedule, atomic))

    def time(self, entries: list[Entry], sampling: Sampling, library: Any = None) -> dict[Entry, float]:
        watch(f"timing {self.label}", 120)
        self.before.restore()
        restoring = functools.partial(RestoringTimer, restore=functools.partial(self.before.restore, self._written))
        calls = {entry: functools.partial(self.launches[entry[0]], entry[1]) for entry in entries}
        timers = {entry: Timer([call]) if self.can_repeat else restoring(call) for entry, call in calls.items()}
        if library:
            timers[_LIBRARY] = Timer([library])
        if self.can_repeat and min(timer.estimate for timer in timers.values()) < GRAPH_BELOW_SECONDS:
            for timer in timers.values():
                timer.capture()
        times = interleave(timers, sampling)
        self.before.restore()
        return {entry: statistics.median(seconds) for entry, seconds in times.items()}


_compiling: Sequence[Launch] = ()


def _compile(index: int, schedule: str | None) -> None:
    """Runs in a fork of a process that uses the GPU, and so must leave the GPU alone."""
    watch("compiling", 10 * COMPILE_SECONDS)
    os.setpriority(os.PRIO_PROCESS, 0, 19)
    build_launcher(_compiling[index].compiled(schedule))


class TuningRun:
    """Many run at once, each in its process. One at a time has the GPU, and gives it up while it compiles."""

    def __init__(
        self, lock: GpuLock, schedules: Sequence[str], every_launch: bool, fatal: Collection[str] = ()
    ) -> None:
        """With `every_launch`, each launch is timed, in the config that its autotuner picks under stock. Otherwise the
        first launch of each kernel that has a dot is, in all of its configs.

        `fatal` has the steps in which stock's kernels crashed an earlier process.
        """
        self._lock, self._schedules, self._every_launch, self._fatal = lock, schedules, every_launch, fatal
        self.rows: dict[str, Row] = {}
        self._labels = Labels()
        self._library: Callable[[], Any] | None = None
        self._recorded: list[Launch] | None = None
        self._stock_seconds: dict[str, float] = {}

    def compare_with(self, library: Callable[[], Any]) -> None:
        try:
            library()
        except (RuntimeError, ValueError) as error:
            print(f"The library cannot run this case: {str(error).strip().splitlines()[0]}", file=sys.stderr)
        else:
            self._library = library

    @contextlib.contextmanager
    def intercepting(self) -> Iterator[None]:
        run = JITFunction.run
        with (
            mock.patch.object(JITFunction, "run", lambda *args, **kwargs: self._run(run, *args, **kwargs)),
            mock.patch.object(Autotuner, "_bench", lambda *args, **kwargs: self._bench(*args, **kwargs)),
        ):
            yield

    def _run(self, run: Any, kernel: Any, *args: Any, **kwargs: Any) -> Any:
        launch = Launch.of(run, kernel, args, kwargs)
        if self._recorded is not None:
            return self._recorded.append(launch)
        if not kwargs.get("warmup") and (self._every_launch or launch.name not in self.rows):
            self._measure([launch], ["its own"])
        return launch(STOCK, warmup=kwargs.get("warmup", False))

    def _bench(self, tuner: Any, *args: Any, config: Any, **meta: Any) -> list[float]:
        """Measures all of an autotuner's configs when it asks for the first, and answers with stock's times."""
        if f"{id(tuner)} {config}" not in self._stock_seconds:
            configs = {_title(each): each for each in tuner.prune_configs(meta)}
            launches: list[Launch] = []
            with mock.patch.object(self, "_recorded", launches):
                for each in configs.values():
                    settings = {**meta, **each.all_kwargs()}
                    if each.pre_hook:
                        each.pre_hook({**tuner.nargs, **settings})
                    tuner.fn.run(*args, **settings)
            name, titles = launches[0].name, list(configs)
            if self._every_launch:
                seconds = self._time_stock(Configs(name, launches, titles))
                times = {titles[index]: time for (index, _), time in seconds.items()}
            else:
                if name not in self.rows:
                    self._measure(launches, titles)
                times = {result.config: result.seconds for result in self.rows[name].all if not result.schedule}
            for each in tuner.prune_configs(meta):
                self._stock_seconds[f"{id(tuner)} {each}"] = times.get(_title(each), math.inf)
        return [self._stock_seconds[f"{id(tuner)} {config}"]] * 3

    def _precompile(self, launches: Sequence[Launch], entries: list[Entry]) -> dict[Entry, Any]:
        """Each entry's compiled kernel or error. Kernels too large for the GPU are left out."""
        global _compiling
        _compiling, driver = launches, triton.runtime.driver.active
        device, target = driver.get_current_device(), driver.get_current_target()
        answers = {"get_current_device": lambda: device, "get_current_target": lambda: target}
        torch.cuda.empty_cache()
        with self._lock.held(False), mock.patch.multiple(driver, **answers, get_current_stream=lambda _: 0):
            errors = dict(run_all(_compile, entries, min(len(entries), len(os.sched_getaffinity(0)))))
            found = {
                (index, schedule): errors[at] or launches[index].compiled(schedule)
                for at, (index, schedule) in enumerate(entries)
            }
        return {entry: kernel for entry, kernel in found.items() if isinstance(kernel, WorkerError) or fits(kernel)}

    def _record_if_stock(self, launch: Launch, title: str) -> bool:
        """Most kernels without a dot get stock's binary, and need no timing."""
        stock, ours = self._precompile([launch], [(0, STOCK), (0, self._schedules[0])]).values()
        if stock.kernel != ours.kernel:
            return False
        results = [Result(title, side, decision(ours), True, _UNTIMED) for side in (STOCK, self._schedules[0])]
        self.rows[launch.name] = Row(launch.name, False, results, results, [])
        return True

    def _time_stock(self, configs: Configs) -> dict[Entry, float]:
        """The time of each config that stock can run."""
        stock = self._precompile(configs.launches, [(index, STOCK) for index in range(len(configs.launches))])
        for (index, _), kernel in stock.items():
            step = f"{STOCK_RUNS} {configs.label}, {configs.titles[index]}"
            if not isinstance(kernel, WorkerError) and step not in self._fatal:
                watch(step, 30)
                configs.try_stock(index)
                torch.cuda.synchronize()
                configs.kernels[index, STOCK] = kernel
        if not configs.kernels:
            errors = [str(error) for error in stock.values() if isinstance(error, WorkerError)]
            raise RuntimeError("\n".join([f"stock Triton can run no config of {configs.label}", *errors[:1]]))
        return configs.time(list(configs.kernels), _PICK)

    def _check_ours(self, configs: Configs, hopeful: list[int], faults: list[str]) -> dict[Entry, Entry]:
        """For each entry that is right, the first with its binary."""
        twins = {entry: entry for entry in configs.kernels if entry[0] in hopeful}
        by_binary = {(entry[0], configs.kernels[entry].kernel): entry for entry in twins}
        entries = [(index, schedule) for index in hopeful for schedule in self._schedules if is_default(schedule)]
        ours = self._precompile(configs.launches, entries)
        named = [each for each in self._schedules if each != TUNED and not is_default(each)]
        others = [
            (index, schedule)
            for (index, default), kernel in ours.items()
            if default == self._schedules[0] and not isinstance(kernel, WorkerError)
            for schedule in (
                offered(configs.launches[index](default, warmup=True), default) if TUNED in self._schedules else named
            )
        ]
        ours |= self._precompile(configs.launches, others)
        for entry in entries + others:
            what, kernel = f"{configs.label}, {configs.titles[entry[0]]}, {entry[1]}", ours.get(entry)
            watch(f"checking {what}", 30)
            if kernel is None and entry in others:  # The tuning mode drops it too.
                continue
            if kernel is None or isinstance(kernel, WorkerError):
                faults.append(f"{what}: {kernel or 'too large for the GPU, unlike stock'}")
            elif (entry[0], kernel.kernel) in by_binary or configs.agrees(*entry):
                configs.kernels[entry], twins[entry] = kernel, by_binary.setdefault((entry[0], kernel.kernel), entry)
            else:
                faults.append(f"{what}: differs from stock")
        return twins

    def _measure(self, launches: Sequence[Launch], titles: list[str]) -> None:
        is_plain = not self._every_launch and "dot(" not in _sources(launches[0].kernel)
        if is_plain and self._record_if_stock(launches[0], titles[0]):
            return
        configs, faults = Configs(self._labels.next(launches[0]), launches, titles), list[str]()
        times = self._time_stock(configs)
        hopeful = [index for (index, _), seconds in times.items() if seconds < HOPELESS * min(times.values())]
        twins = self._check_ours(configs, hopeful, faults)

        def time(entries: list[Entry], *arguments: Any) -> dict[Entry, float]:
            seconds = configs.time(list(dict.fromkeys(twins[entry] for entry in entries)), *arguments)
            return {**seconds, **{entry: seconds[twins[entry]] for entry in entries}}

        def result(entry: Entry, seconds: float) -> Result:
            (index, schedule), kernel = entry, configs.kernels[entry]
            is_stock = twins[entry][1] is STOCK
            return Result(titles[index], schedule, decision(kernel), is_stock, seconds, launches[index].facts(kernel))

        picked = time(list(twins), _PICK._replace(rounds=2))
        ranked = sorted(picked, key=picked.__getitem__)
        sides = dict.fromkeys(schedule for _, schedule in twins)
        best = [[entry for entry in ranked if entry[1] == side][:_FINALISTS] for side in sides]
        # Stock's finalists also run with the default schedule, so that equal binaries get equal times.
        finalists = [*(e for side in best for e in side), *((index, self._schedules[0]) for index, _ in best[0])]
        final = time([entry for entry in finalists if entry in twins], FINAL, self._library)
        library, loops = final.pop(_LIBRARY, None), has_dot_loop(configs.kernels[ranked[0]])
        results = [[result(*each) for each in seconds.items()] for seconds in (final, picked)]
        self.rows[configs.label] = Row(configs.label, loops, *results, faults, not configs.can_repeat, library)


def _title(config: Any) -> str:
    return " ".join(map(str, config.kwargs.values())) + f" w{config.num_warps} s{config.num_stages}"


def _sources(kernel: Any) -> str:
    """Of the kernel, and of the functions beside it that it names."""
    named = [f for name, f in kernel.__globals__.items() if isinstance(f, JITFunction) and f"{name}(" in kernel.src]
    return str(kernel.src) + "".join(_sources(function) for function in named if function.fn is not kernel.fn)
