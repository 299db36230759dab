"""What the Hopper benchmark measures, and the speed that each case should reach."""

import dataclasses

from examples import kernels as k
from examples.kernels import Config, Problem

NO_LOSS = 0.98
"""The least speed against stock that any kernel, in any config, should have."""


@dataclasses.dataclass(frozen=True)
class Goals:
    """Warpweave's speed over the other side's. The floors are set for Triton 3.6."""

    stock_floor: float = NO_LOSS
    library_floor: float | None = None
    library_aim: float | None = None


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    problem: Problem
    configs: tuple[Config, ...]
    goals: Goals = dataclasses.field(default_factory=Goals)


def _gemm(*rows: tuple[int, int, int, int, int]) -> tuple[Config, ...]:
    return tuple(Config(*row) for row in rows)


def _flash(*rows: tuple[int, int, int, int]) -> tuple[Config, ...]:
    return tuple(Config(m, n, warps=warps, stages=stages) for m, n, warps, stages in rows)


GEMM = _gemm(
    (128, 256, 64, 8, 3), (128, 256, 64, 8, 4), (256, 128, 64, 8, 4), (128, 128, 64, 4, 3), (128, 128, 64, 8, 3)
)
LARGE = _gemm((128, 256, 64, 8, 3), (128, 128, 64, 4, 3))
SMALL = _gemm((128, 128, 64, 8, 4), (64, 128, 64, 4, 4), (64, 64, 32, 4, 4))
SKINNY = _gemm((16, 64, 128, 4, 4), (64, 64, 128, 4, 4))
FOUR_WARPS = _gemm((128, 128, 32, 4, 4), (64, 256, 32, 4, 4), (128, 64, 32, 4, 4), (128, 128, 64, 4, 4))
SHALLOW = _gemm((128, 256, 64, 8, 1), (128, 256, 64, 8, 2))
BYTES = _gemm((128, 256, 128, 8, 3), (128, 128, 128, 4, 3))
WORDS = _gemm((128, 256, 32, 8, 3), (128, 128, 32, 4, 3))
SQUARE = _gemm((128, 128, 64, 8, 3), (128, 64, 64, 4, 3))
PERSISTENT = _gemm((128, 256, 64, 8, 3), (128, 128, 64, 4, 4))

FLASH = _flash((128, 128, 8, 3), (128, 128, 8, 2), (128, 64, 8, 3), (64, 64, 4, 3))
D128 = _flash((128, 128, 8, 3), (64, 64, 4, 3))
D64 = _flash((128, 64, 4, 3), (128, 64, 8, 3), (128, 128, 8, 3))
D256 = _flash((128, 64, 8, 2), (128, 32, 8, 3))
BACKWARD = _flash((128, 64, 8, 3), (64, 64, 4, 2))


def _headline() -> list[Case]:
    cases = [
        Case(f"gemm-{layout}-{size}", k.Gemm(size, size, size, layout=layout), GEMM, goals)
        for layout, goals in (("nt", Goals(1.0, 0.97, 1.02)), ("nn", Goals(1.0, 0.97, 1.02)))
        for size in (4096, 8192)
    ]
    for causal in (False, True):
        for kind, problem, floor in (("ptr", k.Attention, 1.15), ("desc", k.DescriptorAttention, 1.10)):
            for length in (2048, 8192):
                goals = Goals(1.10) if causal else Goals(floor, 0.98 if length == 8192 else None, 1.05)
                name = f"{'causal' if causal else 'attn'}-{kind}-{length}"
                cases.append(Case(name, problem(4, 32, length, causal=causal), FLASH, goals))
    return cases


def _sweep() -> list[Case]:
    cube = (4096, 4096, 4096)
    cases = [
        Case("small-256", k.Gemm(256, 256, 256), SMALL),
        Case("small-512", k.Gemm(512, 512, 512), SMALL),
        Case("small-1024", k.Gemm(1024, 1024, 1024), SMALL),
        Case("small-1024-nn", k.Gemm(1024, 1024, 1024, layout="nn"), SMALL),
        Case("small-2048", k.Gemm(2048, 2048, 2048), LARGE),
        Case("skinny-m1", k.Gemm(1, 8192, 8192), SKINNY),
        Case("skinny-m16", k.Gemm(16, 8192, 8192), SKINNY),
        Case("skinny-m128", k.Gemm(128, 8192, 8192), SMALL),
        Case("skinny-n128", k.Gemm(16384, 128, 4096), SMALL),
        Case("short-k64", k.Gemm(8192, 8192, 64), LARGE),
        Case("short-k256", k.Gemm(8192, 8192, 256), LARGE),
        Case("short-k256-nn", k.Gemm(8192, 8192, 256, layout="nn"), LARGE),
        Case("short-k1024", k.Gemm(8192, 8192, 1024), LARGE),
        Case("long-k32768", k.Gemm(1024, 1024, 32768), SMALL),
        Case("ragged-by16", k.Gemm(4000, 4048, 4112), LARGE),
        Case("ragged-large", k.Gemm(5008, 7184, 8208), LARGE, Goals(NO_LOSS, 0.93, 1.0)),
        Case("ragged-large-nn", k.Gemm(5008, 7184, 8208, layout="nn"), LARGE, Goals(NO_LOSS, 0.93, 1.0)),
        Case("ragged-m", k.Gemm(4099, 4096, 4096), LARGE),
        Case("ragged-unaligned", k.Gemm(2001, 2003, 2005), SQUARE),
        Case("gemm-tn", k.Gemm(*cube, layout="tn"), LARGE),
        Case("gemm-fp16", k.Gemm(*cube, "fp16"), LARGE),
        Case("gemm-tf32", k.Gemm(*cube, "tf32"), WORDS),
        Case("gemm-tf32-nn", k.Gemm(2048, 2048, 2048, "tf32", "nn"), WORDS),
        Case("gemm-fp8", k.Gemm(*cube, "fp8"), BYTES),
        Case("gemm-fp8-8192", k.Gemm(8192, 8192, 8192, "fp8"), BYTES),
        Case("gemm-int8", k.Gemm(*cube, "int8"), BYTES),
        Case("4-warps-nt", k.Gemm(*cube), FOUR_WARPS),
        Case("4-warps-nn", k.Gemm(*cube, layout="nn"), FOUR_WARPS),
        Case("few-stages", k.Gemm(*cube, layout="nn"), SHALLOW),
        Case("desc", k.DescriptorGemm(*cube), LARGE),
        Case("desc-small-1024", k.DescriptorGemm(1024, 1024, 1024), SMALL),
        Case("desc-in-kernel", k.DescriptorGemm(*cube, in_kernel=True), LARGE),
        Case("persistent", k.PersistentGemm(*cube), PERSISTENT),
        Case("persistent-flat", k.PersistentGemm(*cube, flatten=True), PERSISTENT),
        Case("persistent-desc", k.PersistentDescriptorGemm(*cube), PERSISTENT),
        Case("persistent-desc-flat", k.PersistentDescriptorGemm(*cube, flatten=True), PERSISTENT),
        Case("fused-gather", k.GatheredGemm(*cube), LARGE),
        Case("fused-bias", k.BiasGemm(*cube), LARGE),
        Case("fused-dual", k.DualGemm(*cube), SQUARE),
        Case("fused-accumulate", k.AccumulatingGemm(*cube), LARGE),
        Case("nonzero-other", k.PaddedGemm(*cube), LARGE),
        Case("attn-256", k.Attention(16, 32, 256), D128),
        Case("attn-ragged", k.Attention(4, 16, 2001), D128),
        Case("attn-in-kernel", k.DescriptorAttention(4, 16, 2048, in_kernel=True), D128),
        Case("attn-d64", k.Attention(4, 16, 4096, 64), D64),
        Case("attn-d64-desc", k.DescriptorAttention(4, 16, 4096, 64), D64),
        Case("attn-d64-causal", k.Attention(4, 16, 4096, 64, causal=True), D64),
        Case("attn-d256", k.Attention(4, 16, 2048, 256), D256),
        Case("attn-d256-desc", k.DescriptorAttention(4, 16, 2048, 256), D256),
        Case("backward", k.AttentionBackward(4, 16, 2048), BACKWARD),
        Case("backward-d64-causal", k.AttentionBackward(4, 32, 2048, 64, causal=True), BACKWARD),
        Case("no-dot-softmax", k.Softmax(8192, 4096), (Config(warps=8),)),
        Case("no-dot-layer-norm", k.LayerNorm(8192, 4096), (Config(block_n=4096, warps=8),)),
        Case("no-dot-add", k.Add(8192, 4096), (Config(block_n=1024),)),
    ]
    if k.HAS_BLOCK_POINTERS:
        cases.append(Case("block-pointers", k.BlockPointerGemm(*cube), LARGE))
    return cases


SUITES = {"headline": _headline(), "sweep": _sweep()}
