"""Runs the tests of Triton's own Gluon examples for sm_100 and gfx1250 in the simulator, and lists what it reports.

Their authors have run them on the chips, so they check the simulator's model against more than our own kernels.
It needs PyTorch, and a checkout of Triton whose examples suit the installed release.
"""

import argparse
import collections
import contextlib
import fnmatch
import importlib
import inspect
import io
import random
import sys
from pathlib import Path
from unittest import mock

import warpweave
from warpweave._simulator import driver
from warpweave._simulator.host import pytorch

TUTORIALS, AMD = "python/tutorials/gluon/", "third_party/amd/python/examples/gluon/"
_RAGGED = {"M": 208, "N": 416, "K": 304}
_SEVERAL_TILES = {"M": 776, "N": 520, "K": 304}
_WHOLE_TILES = {"M": 256, "N": 512, "K": 512}
_SMALL_TILES = {"M": 128, "N": 128, "K": 510}
_PLAIN = {"cta_layout": (), "use_tmem_red": False}


def _attention(kind, length, depth, block):
    sizes = {"BATCH": 1, "NUM_Q_HEADS": 1, "NUM_K_HEADS": 1, "SEQLEN_Q": length, "SEQLEN_K": length, "HEAD_SZ": depth}
    config = {**sizes, "BLOCK_M": block[0], "BLOCK_N": block[1], "ATTN_FN": kind}
    return AMD + "f16_fa_gfx1250", "test_attention", {"config": config}


# A file, a test, and arguments that keep it small. The others are drawn from the test's own lists.
CASES = {
    "sm_100": [
        (TUTORIALS + "06-tcgen05", "test_tmem_example_kernel", {}),
        (TUTORIALS + "06-tcgen05", "test_small_mma", {}),
        (TUTORIALS + "06-tcgen05", "test_blocked_matmul", _RAGGED),
        (TUTORIALS + "06-tcgen05", "test_blocked_matmul_pipelined", _RAGGED),
        (TUTORIALS + "07-persistence", "test_pipelined_matmul", _RAGGED),
        (TUTORIALS + "07-persistence", "test_persistent_matmul", _SEVERAL_TILES),
        (TUTORIALS + "07-persistence", "test_persistent_matmul_pipelined", _SEVERAL_TILES),
        (TUTORIALS + "08-warp-specialization", "test_elementwise_add_warp_specialized", {"xnumel": 70, "ynumel": 400}),
        (TUTORIALS + "08-warp-specialization", "test_matmul_warp_specialized", _SEVERAL_TILES),
        (TUTORIALS + "09-tma-gather-scatter", "test_matmul_fused_gather_scatter", _WHOLE_TILES),
        (TUTORIALS + "10-tcgen05-copy", "test_tcgen05_copy_nvmma_shared", {}),
        (TUTORIALS + "10-tcgen05-copy", "test_matmul_accumulate", _WHOLE_TILES),
        (TUTORIALS + "11-tcgen05-mma-scaled", "test_simple_mma_scaled", {**_WHOLE_TILES, "BLOCK_K": 128}),
        (TUTORIALS + "12-cluster-launch-control", "test_op", {**_SEVERAL_TILES, "N": 776}),
        ("python/examples/gluon/01-attention-forward", "test_op", {"Z": 1, "H": 3, "N_CTX": 512, **_PLAIN}),
    ],
    "gfx1250": [
        _attention("default", 200, 128, (128, 32)),
        _attention("pipeline", 512, 128, (128, 64)),
        _attention("pingpong", 512, 128, (256, 64)),
        _attention("pingpong", 300, 64, (256, 32)),
        (AMD + "f16_gemm_gfx1250", "test_runtime_gemm_tdm_pipelined_single_cta", _SMALL_TILES),
        (AMD + "f16_gemm_gfx1250", "test_runtime_gemm_tdm_pipelined_single_warp_per_simd_schedule", _SMALL_TILES),
        *(
            (AMD + "f16_gemm_gfx1250", "test_runtime_gemm_tdm_warp_specialized", {**_SMALL_TILES, **roles})
            for roles in ({"PERSISTENT": False, "NUM_TOTAL_WARPS": 8}, {"PERSISTENT": True, "NUM_TOTAL_WARPS": 12})
        ),
        # With three tiles along K, its ring goes wrong.
        *(
            (AMD + "f16_gemm_gfx1250", "test_runtime_gemm_tdm_warp_specialized_subtiled", {**_WHOLE_TILES, **sizes})
            for sizes in (
                {"NUM_BUFFERS": 2},
                {"NUM_BUFFERS": 2, "K": 384, "BLOCK_M": 256, "BLOCK_N": 256, "BLOCK_K": 128},
            )
        ),
        (AMD + "f16_gemm_warp_pipeline_gfx1250", "test_runtime_gemm_tdm_pipelined", _WHOLE_TILES),
    ],
}


def load(source, file):
    path = source / file
    with mock.patch.object(sys, "path", [str(path.parent), *sys.path]):  # The examples import each other.
        return importlib.import_module(path.name)


def round_random_values():
    """To quarters, whose sums are exact in any order. Some of the tests allow for no other rounding than PyTorch's."""
    import torch

    randn = torch.randn
    torch.randn = lambda *sizes, **options: (4 * randn(*sizes, **options)).round() / 4


def draw_arguments(test, dice, given):
    drawn = {}
    for mark in test.pytestmark:
        if mark.name == "parametrize":
            names, choice = [name.strip() for name in mark.args[0].split(",")], dice.choice(list(mark.args[1]))
            drawn.update(zip(names, choice if len(names) > 1 else [choice], strict=True))
    return {name: value for name, value in {**drawn, **given}.items() if name in inspect.signature(test).parameters}


def outcome(test, arguments):
    """A word for how the test ended, and what there is to say about that."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            test(**arguments)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A skip is no `Exception`.
        return type(error).__name__, str(error)
    return "ok", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the checkout")
    parser.add_argument("target", choices=CASES)
    parser.add_argument("--only", default="*", help="a pattern for FILE::TEST")
    parser.add_argument("--draws", type=int, default=2, help="sets of arguments for each test (default 2)")
    args = parser.parse_args()
    if not (args.source / TUTORIALS).is_dir():
        parser.error(f"{args.source} has no {TUTORIALS}")
    pytorch.redirect(args.target)
    round_random_values()
    tally = collections.Counter()
    with driver.simulating(args.target, lambda kernel, grid, values: warpweave.simulate(kernel, grid, *values)):
        for file, name, given in CASES[args.target]:
            if not fnmatch.fnmatch(title := f"{Path(file).name}::{name}", args.only):
                continue
            try:
                test, dice = getattr(load(args.source, file), name), random.Random(0)
            except (ImportError, AttributeError) as error:
                tally["not for this release"] += 1
                print("not for this release", title, error, flush=True)
                continue
            draws = [draw_arguments(test, dice, given) for _ in range(args.draws)]
            for arguments in {str(arguments): arguments for arguments in draws}.values():
                word, details = outcome(test, arguments)
                tally[word] += 1
                print(word, title, *([arguments, f"\n{details}\n"] if details else []), flush=True)
    print(dict(tally))
    return int(bool(set(tally) - {"ok", "Skipped", "not for this release"}))


if __name__ == "__main__":
    sys.exit(main())
