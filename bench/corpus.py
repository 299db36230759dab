"""Runs other projects' kernels in the simulator, off and on, and counts why `warp-pipeline` declines. Needs no GPU.

Each kernel's first launch runs as stock compiles it, with the passes on, and with the `producer` schedule. All
three must leave the same bytes. Of an autotuner's configs, the one with the largest tile is taken.
"""

import argparse
import collections
import contextlib
import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import torch
import triton
from triton.runtime import Autotuner, JITFunction

import warpweave
from warpweave._simulator import driver, torch_on_cpu

from .corpus_cases import CASES, PACKAGES


class Row(NamedTuple):
    has_dot_loop: bool
    decision: str
    producer: str
    remark: str
    failed: bool


def _storages(arguments: list[Any]) -> list[torch.Tensor]:
    tensors = [getattr(argument, "base", argument) for argument in arguments]
    storages = {t.untyped_storage().data_ptr(): t.untyped_storage() for t in tensors if isinstance(t, torch.Tensor)}
    return [torch.empty(0, dtype=torch.uint8).set_(storage) for storage in storages.values()]


class Comparison:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self._fault = ""

    def simulate(self, compiled: Any, grid: tuple[int, ...], args: tuple[Any, ...]) -> None:
        try:
            warpweave.simulate(compiled, grid, *args)
        except warpweave.SimulationError as error:
            self._fault = str(error).splitlines()[0].partition(": ")[2]

    def launch(self, run: Any, kernel: Any, *args: Any, **kwargs: Any) -> Any:
        name = f"{kernel.__module__.partition('.')[0]}.{kernel.__name__}"
        if kwargs.get("warmup") or name in self.rows:
            return run(kernel, *args, **kwargs, warpweave=False)
        storages = _storages([*args, *kwargs.values()])
        before, outcomes = [storage.clone() for storage in storages], []
        for on, schedule in ((False, "default"), (True, "default"), (True, "producer")):
            for storage, contents in zip(storages, before, strict=True):
                storage.copy_(contents)
            self._fault = ""
            options = {"warpweave": on, "warpweave_schedule": schedule}
            compiled = run(kernel, *args, **{**kwargs, **options, "warmup": True})
            if outcomes and compiled.kernel == outcomes[-1][0].kernel:
                outcomes.append((compiled, *outcomes[-1][1:]))
                continue
            run(kernel, *args, **kwargs, **options)
            outcomes.append((compiled, self._fault, [storage.clone() for storage in storages]))
        for storage, contents in zip(storages, outcomes[0][2], strict=True):
            storage.copy_(contents)
        self.rows[name] = row = _judge(*outcomes)
        print(f"| `{name}` | {row.decision} | {row.producer} | {'FAILED: ' * row.failed}{row.remark} |", flush=True)
        return outcomes[0][0]


def _decision(compiled: Any) -> str:
    decisions = [decision for decision in warpweave.report(compiled) if decision.pass_name == "warp-pipeline"]
    return "no dot" if not decisions else "rewritten" if decisions[0].applied else decisions[0].reason


def _judge(off: tuple[Any, ...], *ours: tuple[Any, ...]) -> Row:
    ttir = off[0].asm["ttir"]
    has_dot_loop = "tt.dot" in ttir.partition("scf.")[2] and ("scf.for" in ttir or "scf.while" in ttir)
    row = Row(has_dot_loop, *(_decision(compiled) for compiled, _, _ in ours), remark="equal", failed=False)
    faults = [fault for _, fault, _ in ours if fault]
    if off[1]:
        return row._replace(remark=f"{'stock too' if faults else 'only stock'}: {off[1]}")
    if faults:
        return row._replace(remark=faults[0], failed=True)
    if not all(all(map(torch.equal, off[2], after)) for _, _, after in ours):
        return row._replace(remark="differs from stock", failed=True)
    return row


def _largest_tile(configs: list[Any]) -> list[Any]:
    def size(config: Any) -> tuple[int, ...]:
        tile = math.prod(min(value, 256) for value in config.kwargs.values() if type(value) is int and value >= 16)
        return min(tile, 128 * 256 * 64), -tile, -abs(config.num_stages - 3), -abs(config.num_warps - 7)

    return [max(configs, key=size)]


@contextlib.contextmanager
def _comparing(comparison: Comparison) -> Iterator[None]:
    torch_on_cpu.redirect("sm_90")
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8))
    with contextlib.ExitStack() as stack:
        records = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.update(FLAGGEMS_CACHE_DIR=records, GEMS_VENDOR="nvidia", FLA_DISABLE_BACKEND_DISPATCH="1")
        stack.enter_context(warpweave.enabled([], strict=True))
        stack.enter_context(driver.simulating("sm_90", comparison.simulate))
        run, prune = JITFunction.run, Autotuner.prune_configs
        JITFunction.run = lambda *args, **kwargs: comparison.launch(run, *args, **kwargs)
        stack.enter_context(mock.patch.object(Autotuner, "prune_configs", lambda *args: _largest_tile(prune(*args))))
        yield


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.corpus", description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES, metavar="CASE", help=", ".join(CASES))
    names = parser.parse_args().only or CASES
    comparison, broken = Comparison(), 0
    print("| kernel | default | producer | against stock |\n|---|---|---|---|")
    with _comparing(comparison):
        for name in names:
            torch.manual_seed(0)
            try:
                CASES[name]()
            except ModuleNotFoundError as error:
                sys.exit(f"{error}. Run: {sys.executable} -m pip install --no-deps {PACKAGES}")
            except Exception as error:
                broken += 1
                print(f"{name} stopped: {type(error).__name__}: {str(error)[-400:]}", file=sys.stderr)
    rows = comparison.rows.values()
    loops = [row for row in rows if row.has_dot_loop]
    print(f"\n{len(rows)} kernels, {len(loops)} with a dot in a loop.")
    for title, decisions in (
        ("Default", [row.decision for row in loops]),
        ("Producer", [row.producer for row in loops]),
    ):
        print(f"{title}:")
        for decision, count in collections.Counter(re.sub(r"\d+", "N", text) for text in decisions).most_common():
            print(f"{count:4} {decision}")
    return int(broken > 0 or any(row.failed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
