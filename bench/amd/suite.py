"""Prints what AMD kernels cost with stock Triton and with warpweave. On an AMD GPU it also checks and times them."""

import contextlib
import functools
import re
import statistics
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import triton

import warpweave
from warpweave._compat.versions import triton_minor
from warpweave._compiler.amd import amdgcn
from warpweave._simulator.devices import DEVICES
from warpweave._simulator.driver import simulating
from warpweave._stage import ARCHITECTURES
from warpweave._table import format_table

from ..harness.options import make_parser
from ..harness.report import Report, Table
from . import amd_kernels as kernels

_COLUMNS = ("instructions", "matrix", "shuffles", "barriers", "VGPRs", "spills", "LDS")
_LEGEND = """\
Each cell is stock > warpweave. For a kernel with a loop, the first four are those of the loop, which LLVM may have
unrolled: compare them per matrix instruction. Waits and no-ops are not counted; a dual-issue pair counts as two."""
_MATRIX = re.compile(r"v_(mfma|wmma)")
_LOAD = re.compile(r"(global|buffer|ds)_(load|read|bpermute|swizzle)")
_NARROW = re.compile(r"(global|buffer|ds)_(?!.*(_tr|prefetch)).*_([us]?byte|[us]?short|[bui]8|[bui]16)(_d16(_hi)?)?$")
_REARRANGES = re.compile(r"v_(dual_|pk_)?(perm|mov|swap|pack|align|bfe|bfi|bitop3|lsh|and|or|cndmask)")
_ROUNDS = 5


class Case(NamedTuple):
    name: str
    kernel: Any
    grid: tuple[int, ...]
    tensors: list[tuple[tuple[int, ...], Any]]  # shapes and types; the last is the output
    scalars: tuple[int, ...]
    options: dict[str, Any]

    def launch(self, tensors: list[Any], on: bool) -> Any:
        options = {**self.options, "auto_stage": on and self.options.get("auto_stage", False)}
        return self.kernel[self.grid](*tensors, *self.scalars, warpweave=on, **options)


def _gemm(name: str, size: int, tile: tuple[int, int, int], dtype: Any = np.float16, **options: Any) -> Case:
    tensors = [((size, size), dtype)] * 2 + [((size, size), np.float32)]
    options = {"num_warps": 8, **dict(zip(("BM", "BN", "BK"), tile, strict=True)), **options}
    title = f"gemm {'x'.join(map(str, tile))}, {name}"
    return Case(title, kernels.gemm, (size // tile[0], size // tile[1]), tensors, (size, size), options)


def _attention(name: str, size: int, head: int, **options: Any) -> Case:
    shape = (max(size // 128, 1), size, head)
    tensors = [(shape, np.float16)] * 3 + [(shape, np.float32)]
    options = {"num_warps": 8, "BM": 256, "BN": 64, "D": head, **options}
    return Case(f"attention d{head}, {name}", kernels.attention, (size // 256, shape[0]), tensors, (size,), options)


def cases(arch: str, size: int) -> Iterator[Case]:
    lanes, count = DEVICES[arch].lanes, 4 * size * size
    lane_bits = list(range(6, 5 + lanes.bit_length()))
    transposed, crossing = [3, 4, 5, 0, 1, 2, *lane_bits], [3, 4, lane_bits[-1], 0, 1, 2, *lane_bits[:-1], 5]
    for name, dtype, constants in [
        ("8x8 bytes", np.int8, kernels.moving(transposed, lanes)),
        ("8x8 fp16", np.float16, kernels.moving(transposed, lanes)),
        ("8x8 bytes, no conversion", np.int8, kernels.moving(transposed, lanes, convert=False)),
        ("8x8 bytes, across lanes", np.int8, kernels.moving(crossing, lanes)),
    ]:
        grid, tensors = (count // (64 * lanes),), [((count,), dtype)] * 2
        yield Case(name, kernels.move_bits, grid, tensors, (), {"num_warps": 1, **constants})
    planes = [((count // share,), np.int8) for share in (2, 4, 4, 1)]
    options = {"num_warps": 1, "SIZE": 16 * lanes}
    yield Case("three planes joined", kernels.interleave, (count // (64 * lanes),), planes, (), options)
    if arch == "gfx1250" and triton_minor() == 6:
        return  # This release has no matrix instructions for these dots there, and never finishes the fp8 one.
    fp8 = ml_dtypes.float8_e4m3fnuz if arch == "gfx942" else ml_dtypes.float8_e4m3fn
    yield _gemm("fp8", size, (128, 128, 128), fp8, num_warps=256 // lanes)
    yield _gemm("as it is", size, (256, 128, 64))
    yield _gemm("stages written", size, (256, 128, 64), STAGES=True)
    yield _gemm("auto_stage", size, (128, 128, 64), auto_stage=True)
    yield _gemm("auto_stage", size, (256, 256, 32), auto_stage=True, num_stages=2 if arch == "gfx942" else 3)
    yield _attention("stages written", size, 64, STAGES=True)
    yield _attention("auto_stage", size, 64, auto_stage=True)
    yield _attention("auto_stage", size, 128, auto_stage=True)


def shuffles(code: list[str], iterations: int = 1) -> int:
    """Vector instructions that rearrange loaded data before any arithmetic has, and 8- or 16-bit accesses.

    The count is that of the last of `iterations` runs through the code.
    """
    loaded: set[str] = set()
    for _ in range(iterations):
        count = 0
        for line in code:
            op, _, operands = line.partition(" ")
            written, read = map(amdgcn.registers, operands.partition(",")[::2])
            moves = bool(_REARRANGES.match(op) and loaded & (read | written if "swap" in op else read))
            count += moves or bool(_NARROW.match(op))
            if moves or (_LOAD.match(op) and "lds" not in line):
                loaded |= written
            elif op.startswith("v_"):
                loaded -= written
    return count


def measure(compiled: Any) -> tuple[int, ...]:
    """A figure for each of `_COLUMNS`."""
    assembly = compiled.asm["amdgcn"]
    loops = [loop for loop in amdgcn.loops(assembly) if any(map(_MATRIX.match, loop))]
    code, cost = max(loops, key=len, default=amdgcn.code(assembly)), amdgcn.cost(assembly)
    barriers = sum(line.split()[0] in ("s_barrier", "s_barrier_wait") for line in code)
    work, matrix = sum(map(amdgcn.is_work, code)), sum(bool(_MATRIX.match(line)) for line in code)
    return work, matrix, shuffles(code, 1 + bool(loops)), barriers, cost.vgprs, cost.spills, compiled.metadata.shared


def time_case(case: Case, to_device: Callable[[Any], Any]) -> list[float]:
    """Microseconds with the passes off and on, in alternating rounds. Raises if the two results differ."""
    dice = np.random.default_rng(0)
    inputs = [to_device(dice.standard_normal(shape, np.float32).astype(dtype)) for shape, dtype in case.tensors[:-1]]
    outputs = [to_device(np.zeros(*case.tensors[-1])) for _ in range(2)]
    calls = [functools.partial(case.launch, [*inputs, outputs[on]], on) for on in (False, True)]
    rounds = [[triton.testing.do_bench(call) * 1e3 for call in calls] for _ in range(_ROUNDS)]
    # Triton's own ping-pong can race, which would show here as well.
    if not abs(outputs[0] - outputs[1]).max() <= 1e-3 * abs(outputs[0]).max():
        raise ArithmeticError(f"{case.name}: the results differ with the passes off and on")
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _to_gpu(array: Any) -> Any:
    import torch

    return torch.from_numpy(array.view(np.uint8)).cuda().view(getattr(torch, array.dtype.name))


def _gpu() -> str | None:
    """The architecture of this machine's AMD GPU, if it has one."""
    with contextlib.suppress(ImportError):
        import torch

        if torch.version.hip and torch.cuda.is_available():
            return str(triton.runtime.driver.active.get_current_target().arch)
    return None


def table(arch: str, chosen: list[Case], to_device: Callable[[Any], Any] | None) -> list[list[str]]:
    rows = [[arch, *_COLUMNS, *["microseconds"] * bool(to_device), "applied"]]
    for case in chosen:
        with simulating(arch, lambda *_: None):
            built = [case.launch([np.empty(*tensor) for tensor in case.tensors], on) for on in (False, True)]
        cells = [f"{stock} > {ours}" for stock, ours in zip(*map(measure, built), strict=True)]
        if to_device:
            cells.append("{:.1f} > {:.1f}".format(*time_case(case, to_device)))
        applied = dict.fromkeys(decision.pass_name for decision in warpweave.report(built[1]) if decision.applied)
        rows.append([case.name, *cells, ", ".join(applied) or "-"])
    return rows


def main(arguments: list[str] | None = None) -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--target", choices=ARCHITECTURES, action="append", help="default: the GPU's, or all three")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose names contain this")
    parser.add_argument("--size", type=int, default=4096, help="matrix side and sequence length (default: 4096)")
    args = parser.parse_args(arguments)
    if args.size <= 0 or args.size % 256:
        parser.error(f"--size must be a positive multiple of 256, not {args.size}")
    gpu = _gpu()
    print(
        f"Triton {triton.__version__}. " + (f"Timed on {gpu}." if gpu in ARCHITECTURES else "No AMD GPU: counts only.")
    )
    print(_LEGEND)
    report = Report("amd", args.json, partial=bool(args.only))
    with warpweave.enabled(strict=True):
        for arch in args.target or ([gpu] if gpu in ARCHITECTURES else ARCHITECTURES):
            every = list(cases(arch, args.size))
            if not (chosen := [case for case in every if args.only in case.name]):
                parser.error(f"no case for {arch} has {args.only!r} in its name: {'; '.join(c.name for c in every)}")
            titles, *rows = table(arch, chosen, _to_gpu if arch == gpu else None)
            print(f"\n{format_table([titles, *rows])}", flush=True)
            hardware = f"{'Timed on' if arch == gpu else 'Compiled for'} {arch} with Triton {triton.__version__}"
            report.tables[arch] = Table(hardware, _LEGEND, dict.fromkeys(titles, ""), rows)
    return report.finish()
