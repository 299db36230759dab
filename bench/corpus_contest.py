"""Checks and times every kernel that one call of another project launches, with each of that project's configs."""

import contextlib
import functools
import math
import os
import statistics
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import torch
import triton
from triton.runtime import Autotuner, JITFunction, OutOfResources

from .corpus_launches import Launch, Snapshot, decision, has_dot_loop
from .precompile import COMPILE_SECONDS, build_launcher
from .timing import GRAPH_BELOW_SECONDS, Schedule, Timer, interleave
from .turns import Turns
from .workers import WorkerError, run_all, watch

STOCK = None
STOCK_RUNS = "stock runs"
# A config that stock runs this many times slower than its best is not compiled with the passes.
HOPELESS = 2.0
_FINALISTS = 3
_PICK, _FINAL = Schedule(1, 0.002, 0.002), Schedule(7, 0.004, 0.02)
# Atomics add in any order.
_ATOMIC_TOLERANCE = 0.01
_UNTIMED = 1.0

Entry = tuple[int, str | None]  # a config's index, and a schedule


class Result(NamedTuple):
    config: str
    schedule: str | None
    decision: str
    is_stock: bool  # whether the binary is stock's
    seconds: float


class Row(NamedTuple):
    kernel: str
    has_dot_loop: bool
    finalists: list[Result]
    all: list[Result]
    faults: list[str]


_compiling: Sequence[Launch] = ()


def _compile(index: int, schedule: str | None) -> None:
    """Runs in a fork of a process that uses the GPU, and so must leave the GPU alone."""
    watch("compiling", 10 * COMPILE_SECONDS)
    os.setpriority(os.PRIO_PROCESS, 0, 19)
    build_launcher(_compiling[index](schedule, warmup=True))


class Contest:
    """Many run at once, each in its process. One at a time has the GPU, and gives it up while it compiles."""

    def __init__(self, turns: Turns, schedules: Sequence[str], fatal: Collection[str] = ()) -> None:
        """`fatal` has the steps in which stock's kernels crashed an earlier process."""
        self._turns, self._schedules, self._fatal = turns, schedules, fatal
        self.rows: dict[str, Row] = {}
        self._recorded: list[Launch] | None = None
        self._stock_seconds: dict[str, float] = {}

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
        if not kwargs.get("warmup") and launch.name not in self.rows:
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
            if launches[0].name not in self.rows:
                self._measure(launches, list(configs))
            times = {result.config: result.seconds for result in self.rows[launches[0].name].all if not result.schedule}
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
        with self._turns.gpu(held=False), mock.patch.multiple(driver, **answers, get_current_stream=lambda _: 0):
            errors = dict(run_all(_compile, entries, min(len(entries), len(os.sched_getaffinity(0)))))
            found = {
                (index, schedule): errors[at] or launches[index](schedule, warmup=True)
                for at, (index, schedule) in enumerate(entries)
            }
        return {entry: kernel for entry, kernel in found.items() if isinstance(kernel, WorkerError) or _fits(kernel)}

    def _compare_binaries(self, launch: Launch, title: str) -> None:
        """No pass may touch a kernel without a dot. It is not timed, for some must not run twice."""
        stock, ours = self._precompile([launch], [(0, STOCK), (0, self._schedules[0])]).values()
        faults = [] if stock.kernel == ours.kernel else [f"{launch.name} has no dot, yet differs from stock"]
        results = [Result(title, side, decision(ours), not faults, _UNTIMED) for side in (STOCK, self._schedules[0])]
        self.rows[launch.name] = Row(launch.name, False, results, results, faults)

    def _measure(self, launches: Sequence[Launch], titles: list[str]) -> None:
        if "dot(" not in _sources(launches[0].kernel):
            return self._compare_binaries(launches[0], titles[0])
        name, before, faults = launches[0].name, Snapshot(launches[0]), []
        stock = self._precompile(launches, [(index, STOCK) for index in range(len(launches))])
        kernels = {entry: kernel for entry, kernel in stock.items() if not isinstance(kernel, WorkerError)}
        for index, _ in list(kernels):
            if (step := f"{STOCK_RUNS} {name}, {titles[index]}") in self._fatal:
                del kernels[index, STOCK]
                continue
            watch(step, 30)
            launches[index](STOCK)
            torch.cuda.synchronize()
        if not kernels:
            errors = [str(error) for error in stock.values() if isinstance(error, WorkerError)]
            raise RuntimeError("\n".join([f"stock Triton can run no config of {name}", *errors[:1]]))
        watch(f"timing stock's {name}", 120)
        times = _time(launches, list(kernels), _PICK)
        hopeful = [index for (index, _), seconds in times.items() if seconds < HOPELESS * min(times.values())]

        ours = self._precompile(launches, [(index, schedule) for index in hopeful for schedule in self._schedules])
        twins: dict[Entry, Entry] = {}
        by_binary = {(index, kernel.kernel): (index, STOCK) for (index, _), kernel in kernels.items()}
        for (index, schedule), kernel in ours.items():
            what = f"{name}, {titles[index]}, {schedule}"
            if isinstance(kernel, WorkerError):
                faults.append(f"{what}: {kernel}")
                continue
            watch(f"checking {what}", 30)
            twin = by_binary.setdefault((index, kernel.kernel), (index, schedule))  # type: ignore[arg-type]
            if twin == (index, schedule) and not _agrees(launches[index], schedule, before):
                faults.append(f"{what}: differs from stock")
            kernels[index, schedule], twins[index, schedule] = kernel, twin
        twins = {entry: twins.get(entry, entry) for entry in kernels}

        def results(entries: list[Entry], plan: Schedule) -> dict[Entry, Result]:
            watch(f"timing {name}", 120)
            seconds = _time(launches, list(dict.fromkeys(twins[entry] for entry in entries)), plan)
            return {
                e: Result(titles[e[0]], e[1], decision(kernels[e]), twins[e][1] is STOCK, seconds[twins[e]])
                for e in entries
            }

        picked = results([entry for entry in kernels if entry[0] in hopeful], _PICK._replace(rounds=2))
        ranked = sorted(picked, key=lambda entry: picked[entry].seconds)
        best = [[entry for entry in ranked if entry[1] == side][:_FINALISTS] for side in (STOCK, *self._schedules)]
        # Stock's finalists also run with the default schedule, so that equal binaries get equal times.
        finalists = [*(e for side in best for e in side), *((index, self._schedules[0]) for index, _ in best[0])]
        finalists += [twins[entry] for entry in finalists if entry in twins]
        final = results([entry for entry in dict.fromkeys(finalists) if entry in kernels], _FINAL)
        before.restore()
        loops = has_dot_loop(kernels[ranked[0]])
        self.rows[name] = Row(name, loops, list(final.values()), list(picked.values()), faults)


def _title(config: Any) -> str:
    return " ".join(map(str, config.kwargs.values())) + f" w{config.num_warps} s{config.num_stages}"


def _sources(kernel: Any) -> str:
    """Of the kernel, and of the functions beside it that it names."""
    named = [f for name, f in kernel.__globals__.items() if isinstance(f, JITFunction) and f"{name}(" in kernel.src]
    return str(kernel.src) + "".join(_sources(function) for function in named if function.fn is not kernel.fn)


def _fits(compiled: Any) -> bool:
    try:
        compiled._init_handles()
    except OutOfResources:
        return False
    return True


def _agrees(launch: Launch, schedule: str | None, before: Snapshot) -> bool:
    before.restore()
    atomic = "tt.atomic_rmw fadd" in launch(STOCK).asm["ttir"]
    wanted = Snapshot(launch)
    before.restore()
    launch(schedule)
    return wanted.holds(_ATOMIC_TOLERANCE if atomic else 0.0)


def _time(launches: Sequence[Launch], entries: list[Entry], plan: Schedule) -> dict[Entry, float]:
    timers = {entry: Timer([functools.partial(launches[entry[0]], entry[1])]) for entry in entries}
    if min(timer.estimate for timer in timers.values()) < GRAPH_BELOW_SECONDS:
        for timer in timers.values():
            timer.capture()
    return {entry: statistics.median(seconds) for entry, seconds in interleave(timers, plan).items()}
