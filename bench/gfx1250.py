"""Counts what gfx1250's kernels take, with no GPU, beside Triton's examples. With --time, times them on such a GPU."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import triton

from warpweave import kernels
from warpweave._compiler.amd import amdgcn
from warpweave._simulator import driver

from .harness import settings_timing
from .harness.options import make_parser
from .harness.report import Report

EXAMPLES = "third_party/amd/python/examples/gluon"
_LARGE, _SMALL = (256, 256, 128), (128, 128, 256)

ATTENTIONS: list[dict[str, Any]] = [
    {"variant": "pingpong"},
    {"variant": "pipelined", "warps": 8},
    {"variant": "pipelined", "warps": 4},
]
MATMULS: list[dict[str, Any]] = [{"block": _SMALL}, {"block": _LARGE, "reuse": False}, {"block": _LARGE}]


class Counts(NamedTuple):
    """The first three are of the shortest loop that has WMMAs, less any loop that polls an mbarrier."""

    instructions: int  # as issued: waits too, and a dual-issue pair once
    work: int  # without waits, no-ops and switches of the register bank; a pair twice
    wmmas: int
    vgprs: int
    spills: int  # of vector registers
    lds: int


def count(compiled: Any) -> Counts:
    assembly = compiled.asm["amdgcn"]
    loop = min((loop for loop in amdgcn.loops(assembly) if any("v_wmma" in line for line in loop)), key=len)
    halves, wmmas = (sum(line.startswith(name) for line in loop) for name in ("v_dual", "v_wmma"))
    cost, work = amdgcn.cost(assembly), sum(map(amdgcn.is_work, loop))
    return Counts(len(loop) - halves // 2, work, wmmas, cost.vgprs, cost.spills, compiled.metadata.shared)


class _Launched(Exception):
    """Ends an example at its launch."""


def _compiled_by(example: Callable[[], Any]) -> Any:
    def stop(compiled: Any, *_: Any) -> None:
        raise _Launched(compiled)

    try:
        with driver.simulating("gfx1250", stop):
            example()
    except _Launched as launched:
        return launched.args[0]
    raise RuntimeError("the example launched no kernel")


def _upstream(source: Path) -> Iterator[tuple[str, Any]]:
    """The examples at the configurations of their own tests. They need PyTorch."""
    from warpweave._simulator.host import pytorch

    pytorch.redirect("gfx1250")
    sys.path.insert(0, str(source / EXAMPLES))
    suffix = "cdna5" if (source / EXAMPLES / "f16_fa_cdna5.py").exists() else "gfx1250"
    attention, gemm = (importlib.import_module(f"f16_{name}_{suffix}") for name in ("fa", "gemm"))
    config = next(c.values[0] for c in attention.generate_configs() if c.values[0]["ATTN_FN"] == "pingpong")
    yield "Triton's ping-pong attention", _compiled_by(functools.partial(attention.run_attention, config, False))
    for block in _SMALL, _LARGE:
        test = gemm.test_runtime_gemm_tdm_warp_specialized_subtiled
        yield (
            f"Triton's GEMM {block}",
            _compiled_by(functools.partial(test, *block, 2, True, True, 1024, 1024, 512, 12)),
        )


def _ours() -> Iterator[tuple[str, Any]]:
    """In the examples' types and layouts."""
    for name, given, cases in ("attention", {"dtype": "bf16"}, ATTENTIONS), ("matmul", {"b_transposed": True}, MATMULS):
        for settings in cases:
            yield f"`{name}`, {settings_timing.title(settings)}", kernels.compile(name, "gfx1250", **given, **settings)


def _report_counts(source: Path | None, path: Path | None) -> int:
    report = Report("gfx1250", path, f"Compiled for gfx1250 with Triton {triton.__version__}", partial=not source)
    titles = "loop of", "instructions", "of which work", "WMMAs", "VGPRs", "spills", "LDS bytes"
    report.start("counts", dict.fromkeys(titles, ","), "Counted in the AMDGCN.")
    for name, compiled in _ours():
        report.add(name, *(counts := count(compiled)))
        if counts.spills:
            report.fail(f"{name} spills")
    for name, compiled in _upstream(source) if source else ():
        report.add(name, *count(compiled))
    return report.finish()


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--upstream", type=Path, metavar="SOURCE", help="a checkout of Triton, to count its examples")
    options = settings_timing.parse(parser)
    if options.upstream and not (options.upstream / EXAMPLES).is_dir():
        parser.error(f"{options.upstream} has no {EXAMPLES}")
    if options.time:
        return settings_timing.report_times("gfx1250", "gfx1250", {"matmul": MATMULS, "attention": ATTENTIONS}, options)
    try:
        return _report_counts(options.upstream, options.json)
    except RuntimeError as error:
        parser.exit(1, f"{error}\n")
