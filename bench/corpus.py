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
from warpweave._simulator import driver
from warpweave._simulator.host import pytorch

from .corpus_cases import CASES, PACKAGES, environment, small
from .corpus_launches import Launch, Snapshot, decision, has_dot_loop


class Row(NamedTuple):
    has_dot_loop: bool
    decision: str
    producer: str
    remark: str
    failed: bool


class Outcome(NamedTuple):
    compiled: Any
    fault: str
    memory: Snapshot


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
        launch = Launch.of(run, kernel, args, kwargs)
        if kwargs.get("warmup") or launch.name in self.rows:
            return launch(None, warmup=kwargs.get("warmup", False))
        before, outcomes = Snapshot(launch), list[Outcome]()
        for schedule in (None, "default", "producer"):
            compiled = launch(schedule, warmup=True)
            if outcomes and compiled.kernel == outcomes[-1].compiled.kernel:
                outcomes.append(outcomes[-1]._replace(compiled=compiled))
                continue
            before.restore()
            self._fault = ""
            launch(schedule)
            outcomes.append(Outcome(compiled, self._fault, Snapshot(launch)))
        outcomes[0].memory.restore()
        self.rows[launch.name] = row = _judge(*outcomes)
        remark = "FAILED: " * row.failed + row.remark
        print(f"| `{launch.name}` | {row.decision} | {row.producer} | {remark} |", flush=True)
        return outcomes[0].compiled


def _judge(off: Outcome, default: Outcome, producer: Outcome) -> Row:
    """Memory holds what stock's kernel left."""
    row = Row(has_dot_loop(off.compiled), decision(default.compiled), decision(producer.compiled), "equal", False)
    fault = default.fault or producer.fault
    if off.fault:
        return row._replace(remark=f"{'stock too' if fault else 'only stock'}: {off.fault}")
    if fault:
        return row._replace(remark=fault, failed=True)
    if not default.memory.holds() or not producer.memory.holds():
        return row._replace(remark="differs from stock", failed=True)
    return row


def _largest_tile(configs: list[Any]) -> list[Any]:
    def size(config: Any) -> tuple[int, ...]:
        tile = math.prod(min(value, 256) for value in config.kwargs.values() if type(value) is int and value >= 16)
        return min(tile, 128 * 256 * 64), -tile, -abs(config.num_stages - 3), -abs(config.num_warps - 7)

    return [max(configs, key=size)]


@contextlib.contextmanager
def _comparing(comparison: Comparison) -> Iterator[None]:
    pytorch.redirect("sm_90")
    torch.set_default_device("cuda")
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8))
    with contextlib.ExitStack() as stack:
        records = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.update(environment(records))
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
                CASES[name].call(small)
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
        for reason, count in collections.Counter(re.sub(r"\d+", "N", text) for text in decisions).most_common():
            print(f"{count:4} {reason}")
    return int(broken > 0 or any(row.failed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
