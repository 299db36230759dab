"""Times fused GEMMs, FlexAttention, reductions and a transformer block under `torch.compile`, off and on."""

import functools
import os
import statistics
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention.flex_attention import flex_attention

from ..harness import accuracy
from ..harness.machine import describe_gpu
from ..harness.options import make_parser, positive, require_gpu
from ..harness.report import Report
from ..harness.timing import OPERATOR_HEAD_START, Sampling, Timer, interleave
from ..harness.workers import Worker, WorkerError, run_all, watch
from . import cases
from .cases import compiled

FLOOR = 1.10
_SAMPLING = Sampling(5, 0.01, 0.1, OPERATOR_HEAD_START)
BLOCK = "transformer block"
# Each case's mask, and the tensors that it takes.
FLEX = {
    **{f"FlexAttention, {mask}": (mask, 3) for mask in cases.MASKS},
    "FlexAttention, causal, and backward": ("causal", 4),
}
# Each case's function, and the length of its rows. There are 2^27 elements in all.
ROWS = {
    f"{name}, {length}": (function, length)
    for name, function in cases.REDUCTIONS.items()
    for length in (8192, 32768, 65536, 131072)
}
_NO_AUTOTUNING = dict.fromkeys(cases.MAX_AUTOTUNE, False)
# A block takes minutes to tune in full. Inductor's own template loses each of its GEMMs to cuBLAS, and is left out.
_QUICKER = {"coordinate_descent_tuning": False, "test_configs.autotune_choice_name_regex": "^(?!triton_mm)"}


def _sampling(name: str, rounds: int) -> Sampling:
    """A reduction draws too little power to need a long rest."""
    return (_SAMPLING._replace(burst=0.003, rest=0.01) if name in ROWS else _SAMPLING)._replace(rounds=rounds)


def _normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16) / 8


def _flex_calls(mask: str, tensors: Any) -> dict[str, Callable[[], Any]]:
    """With Inductor's default tiles. The eager side is PyTorch's fused attention, which takes documents as a tile."""
    visible, positions = cases.MASKS[mask], torch.arange(tensors.shape[3], device=tensors.device)
    blocks = visible and cases.block_mask(visible, tensors[0])
    dense = visible(0, 0, positions[:, None], positions) if visible and mask != "causal" else None
    sdpa = torch.nn.functional.scaled_dot_product_attention
    forwards = {"eager": functools.partial(sdpa, attn_mask=dense, is_causal=mask == "causal")}
    for side in "off", "on", "fast":
        optimised = compiled(flex_attention, side != "off", _NO_AUTOTUNING, "fast" if side == "fast" else "exact")
        forwards[side] = functools.partial(optimised, block_mask=blocks)
    return {side: functools.partial(cases.attend, forward, *tensors) for side, forward in forwards.items()}


def _row_calls(function: Callable[..., Any], length: int) -> dict[str, Callable[[], Any]]:
    x, other = 8 * _normal(2, 2**27 // length, length)
    inputs = x, other, _normal(length), _normal(length), torch.randint(length, x.shape[:1], device="cuda")
    sides = {"eager": function, **{side: compiled(function, side == "on", _NO_AUTOTUNING) for side in ("off", "on")}}
    return {**{side: functools.partial(each, *inputs) for side, each in sides.items()}, "copy": x.clone}


def calls(name: str, alone: bool) -> dict[str, Callable[[], Any]]:
    """Eager PyTorch, and then the compiled function with the passes off and on; attention also with `fast` numerics."""
    if name in FLEX:
        return _flex_calls(FLEX[name][0], _normal(FLEX[name][1], 2, 32, 4096, 128))
    if name in ROWS:
        return _row_calls(*ROWS[name])
    if name == BLOCK:
        block = cases.Block(4096, 32).to("cuda", torch.bfloat16)
        inputs = block, *_normal(2, 2, 4096, 4096)
        forwards = {
            "eager": block,
            "off": compiled(block, False, _QUICKER),
            "on": compiled(block, True, _QUICKER),
        }
        return {side: functools.partial(cases.train, forward, *inputs) for side, forward in forwards.items()}
    case = {**cases.CASES, **cases.TEMPLATES}[name]
    off, on = (_NO_AUTOTUNING, cases.only_ours()) if alone else (case.options, case.options)
    functions = {
        "eager": case.function,
        "off": compiled(case.function, False, off),
        "on": compiled(case.function, True, on),
    }
    operands = case.inputs(_normal)
    return {side: functools.partial(function, *operands) for side, function in functions.items()}


def _compile(name: str, side: str) -> None:
    watch("compiling", 900)
    torch.compiler.reset()
    with torch._inductor.config.patch(compile_threads=1):
        calls(name, alone=False)[side]()


def _time(name: str, rounds: int, alone: bool) -> dict[str, float]:
    watch("compiling and checking", 900)
    torch.compiler.reset()
    sides = calls(name, alone)
    wanted = sides["eager"]()
    margin = 0.05 if isinstance(wanted, list) else cases.tolerance(wanted)
    for side in sides.keys() - {"eager", "copy"}:
        if not (error := accuracy.error(sides[side](), wanted)) < margin:
            raise RuntimeError(f"with the passes {side}, it is wrong by {error:.2g} of the largest value")
    watch("timing", 60 + 10 * rounds)
    timers = {side: Timer([call]) for side, call in sides.items()}
    times = interleave(timers, _sampling(name, rounds))
    return {side: statistics.median(seconds) for side, seconds in times.items()}


def main() -> int:
    groups = {
        "fused": list(cases.CASES),
        "templates": list(cases.TEMPLATES),
        "attention": list(FLEX),
        "reductions": list(ROWS),
        "models": [BLOCK],
    }
    names = [name for group in groups.values() for name in group]
    parser = make_parser(__doc__)
    only = f"a table ({', '.join(groups)}) or a case: {'; '.join(names)}"
    parser.add_argument("--only", action="append", choices=[*groups, *names], metavar="NAME", help=only)
    parser.add_argument("--rounds", type=positive, default=_SAMPLING.rounds, help="timings of each side (default 5)")
    parser.add_argument(
        "--alone", action="store_true", help="no autotuning: our template against cuBLAS and a second kernel"
    )
    options = parser.parse_args()
    asked = [name for each in options.only or names for name in groups.get(each, [each])]
    if options.alone:
        groups = {"alone": groups["fused"]}
        if options.only and not set(asked) <= set(cases.CASES):
            parser.error("--alone takes only the fused GEMMs")
    require_gpu(parser)
    report = Report("inductor", options.json, describe_gpu(), partial=not set(options.only or ()) <= set(groups))
    columns = {"case": "", "eager, µs": ".0f", "off": ".0f", "on": ".0f", "speed": ".2f"}
    # Fills the caches in parallel, where no autotuning needs the GPU to itself. A failure shows again below.
    jobs = [(name, side) for name in asked if name in FLEX | ROWS for side in ("off", "on", *["fast"] * (name in FLEX))]
    list(run_all(_compile, jobs, os.cpu_count() or 1))
    worker, missed = Worker(), False
    for title, group in groups.items():
        if not (chosen := [name for name in group if name in asked]):
            continue
        more = {"attention": {"`fast`": ".2f"}, "reductions": {"/ copy": ".2f"}}.get(title, {})
        report.start(title, {**columns, **more}, f"In bf16. {_sampling(chosen[0], options.rounds)}")
        speeds = []
        for name in chosen:
            try:
                times = worker.call(_time, name, options.rounds, options.alone)
            except WorkerError as error:
                report.fail(f"{name}: {error}")
                continue
            speeds.append(times["off"] / times["on"])
            fast = [times["off"] / times.pop("fast")] if "fast" in times else []
            copy = [times.pop("copy") / times["on"]] if "copy" in times else []
            report.add(name, *(1e6 * seconds for seconds in times.values()), speeds[-1], *fast, *copy)
        if speeds and chosen[0] in cases.CASES:
            report.summarise(f"The geomean is {statistics.geometric_mean(speeds):.2f}.")
            missed = statistics.geometric_mean(speeds) < FLOOR
            print(f"Its floor of {FLOOR} is {'missed' if missed else 'met'}.")
    worker.close()
    return report.finish() or int(missed)
