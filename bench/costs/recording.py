"""Times each schedule that the cost model weighs, for each kernel of a case, at several sizes."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

from triton.runtime import Autotuner

from warpweave._compiler.cost import choice, formulas, space
from warpweave._compiler.cost.work import Profile
from warpweave._compiler.schedules import DEFAULT, OBJECTION
from warpweave._runtime.parameters import paths_of

from ..harness.gpu_lock import GpuLock
from ..harness.packages.launches import FAST, STOCK, Launch
from ..harness.packages.tuning_run import Configs, Entry, TuningRun
from ..harness.timing import Sampling
from ..harness.workers import WorkerError, watch

SAMPLING = Sampling(3, 0.0007, 0.003)
# Programs: under one wave, and a few.
_GRIDS = 100, 700
# An argument that bounds a loop stays a multiple of any tile.
_SHORT_BOUND = 256


class Record(dict[str, Any]):
    """Of one kernel in one config, under one kind of numerics."""

    @property
    def faults(self) -> list[str]:
        return list(self["faults"])

    def as_json(self) -> dict[str, Any]:
        return self

    def for_file(self, package: str, case: str) -> dict[str, Any]:
        origin, _, kernel = self["kernel"].partition(".")
        fields = {name: value for name, value in self.items() if name != "faults"}
        # vLLM carries gpt-oss's kernels, which generate their module.
        return {**fields, "package": "triton_kernels" if "_ogs" in origin else package, "case": case, "kernel": kernel}


def _two_configs(configs: list[Any]) -> list[Any]:
    """A large tile, and one of the middle."""

    def size(config: Any) -> tuple[int, ...]:
        tile = math.prod(min(value, 256) for value in config.kwargs.values() if type(value) is int and value >= 16)
        return -tile * (tile <= 128 * 256 * 64), abs(config.num_stages - 3), abs(config.num_warps - 7)

    ranked = sorted(configs, key=size)
    return ranked[:1] + ranked[len(ranked) // 2 :][: len(ranked) > 1]


def _cut(grid: Sequence[int], programs: int) -> tuple[int, ...]:
    """Halves the longest axis, as often as it takes."""
    sizes = list(grid)
    while math.prod(sizes) > programs:
        sizes[sizes.index(max(sizes))] //= 2
    return tuple(sizes)


def _sizes(launch: Launch, compiled: Any, profile: Profile) -> Iterator[tuple[Launch, dict[str, Any]]]:
    """The launch itself; on parts of its grid; and with a short sum, where one argument gives that."""
    names, paths = list(compiled.src.signature), paths_of(compiled.src)
    facts = launch.facts(compiled)
    named = {at: names[path[0]] for at, path in enumerate(paths) if path and names[path[0]] in facts["integers"]}
    grid, arguments = (*facts["grid"], 1, 1)[:3], {at: facts["integers"][name] for at, name in named.items()}
    sizes = [(each, {}) for each in dict.fromkeys([grid, *(_cut(grid, programs) for programs in _GRIDS)])]
    bounds = set().union(*map(formulas.parameters_in, profile.trips))
    if len(bounds) == 1 and arguments.get(bound := min(bounds), 0) > _SHORT_BOUND and not profile.rounds:
        sizes += [(each, {bound: _SHORT_BOUND}) for each in dict.fromkeys([grid, _cut(grid, _GRIDS[0])])]
    wanted = choice.Chooser(profile, {}).parameters
    for grid, changes in sizes:
        given = {**dict(zip(launch.kernel.arg_names, launch.args, strict=False)), **launch.kwargs, "grid": grid}
        cut = launch._replace(args=(), kwargs={**given, **{named[at]: value for at, value in changes.items()}})
        yield cut, {"grid": grid, "arguments": [each for each in {**arguments, **changes}.items() if each[0] in wanted]}


class Recording(TuningRun):
    def __init__(self, lock: GpuLock, schedules: Sequence[str], every_launch: bool, fatal: Sequence[str]) -> None:
        super().__init__(lock, schedules, every_launch, fatal)
        self._seen: set[str] = set()
        self.rows: dict[str, Any] = {}

    @contextlib.contextmanager
    def intercepting(self) -> Iterator[None]:
        prune = Autotuner.prune_configs
        with super().intercepting(), mock.patch.object(Autotuner, "prune_configs", lambda *a: _two_configs(prune(*a))):
            yield

    def _time_stock(self, configs: Configs) -> dict[Entry, float]:
        """Records each of an autotuner's configs, as it is asked for their times."""
        times = super()._time_stock(configs)
        for index, _ in times:
            stock = configs.kernels[index, STOCK]
            size = f"{stock.hash} {configs.launches[index].facts(stock)['grid']}"
            if size not in self._seen and "tt.dot" in stock.asm["ttir"]:
                self._seen.add(size)
                self._record(configs, index)
        return times

    def _measure(self, launches: Sequence[Launch], titles: list[str]) -> None:
        self._time_stock(Configs(launches[0].name, launches, titles))

    def _record(self, configs: Configs, index: int) -> None:
        defaults = self._precompile(configs.launches, [(index, numerics + DEFAULT) for numerics in ("", FAST)])
        profiles, faults = dict[str, Profile](), list[str]()
        for (_, default), kernel in defaults.items():
            if isinstance(kernel, WorkerError):
                raise kernel
            kernel = configs.launches[index](default, warmup=True)
            if hasattr(kernel.metadata, choice.PROFILE):
                profile = Profile.from_json(getattr(kernel.metadata, choice.PROFILE)[0])
                profiles |= {} if profile in profiles.values() else {str(default).removesuffix(DEFAULT): profile}
        if not profiles:
            return
        wanted = {
            (index, numerics + each.name): each.name
            for numerics, profile in profiles.items()
            for each in space.candidates(profile)
        }
        first_with: dict[bytes, Entry] = {configs.kernels[index, STOCK].kernel: (index, STOCK)}
        twins: dict[Entry, Entry] = {(index, STOCK): (index, STOCK)}
        for entry, kernel in self._precompile(configs.launches, list(wanted)).items():
            watch(f"checking {configs.label}, {entry[1]}", 30)
            if isinstance(kernel, WorkerError):
                faults.append(f"{configs.label}, {entry[1]}: {kernel}")
            elif not hasattr(kernel.metadata, OBJECTION):
                if kernel.kernel in first_with or configs.agrees(*entry):
                    configs.kernels[entry], twins[entry] = kernel, first_with.setdefault(kernel.kernel, entry)
                else:
                    faults.append(f"{configs.label}, {entry[1]}: differs from stock")

        stock, timed = configs.kernels[index, STOCK], list(first_with.values())
        sizes = []
        for launch, size in _sizes(configs.launches[index], stock, next(iter(profiles.values()))):
            with mock.patch.object(configs, "launches", {index: launch}):
                sizes.append((size, configs.time(timed, SAMPLING)))
        for numerics, profile in profiles.items():
            own = {"stock": (index, STOCK)} | {
                name: entry for entry, name in wanted.items() if entry[1] == numerics + name and entry in twins
            }
            self.rows[f"{configs.label} {len(self.rows)}"] = Record(
                kernel=configs.label,
                config=configs.titles[index],
                numerics=numerics.rstrip("/") or "exact",
                profile=profile,
                usage={name: _usage(configs.kernels[entry]) for name, entry in own.items()},
                sizes=[
                    {**size, "microseconds": [round(1e6 * seconds[twins[entry]], 2) for entry in own.values()]}
                    for size, seconds in sizes
                ],
                faults=faults * (not numerics),
            )


def _usage(compiled: Any) -> tuple[int, ...]:
    return compiled.metadata.num_warps, compiled.n_regs, compiled.metadata.shared, 4 * compiled.n_spills
