"""Matrix products give the same bits off and on. Sizes that are multiples of 16 share one compiled kernel."""

import pytest
from examples import kernels as k
from examples.kernels import Config

WIDE = Config(128, 256, 64, warps=8)
SQUARE = Config(128, 128, 64, warps=8)
NARROW = Config(64, 128, 64, warps=4)
BOTH_WARP_COUNTS = pytest.mark.parametrize("config", [SQUARE, NARROW], ids=str)

# Whole tiles; less than a tile; ragged in every dimension; more programs than the GPU runs at once.
SHAPES = [(256, 512, 512), (16, 16, 16), (272, 528, 400), (2064, 2320, 1040)]
# With 64 to a trip: none, a part of one, one, and on past the depth of any ring.
DEPTHS = [0, 16, 64, 128, 192, 256, 320, 448]


def shapes(problem, *args, **kwargs):
    return [problem(*shape, *args, **kwargs) for shape in SHAPES]


def depths(problem, **kwargs):
    return [problem(1040, 1040, depth, **kwargs) for depth in DEPTHS]


@pytest.mark.parametrize("layout", ["nt", "nn", "tn", "tt"])
@pytest.mark.parametrize("config", [WIDE, NARROW], ids=str)
def test_layouts(check, config, layout):
    check(shapes(k.Gemm, "bf16", layout), config)


@pytest.mark.parametrize("problem", [k.Gemm, k.DescriptorGemm])
@pytest.mark.parametrize(("dtype", "block_k"), [("fp16", 64), ("tf32", 32), ("fp8", 128), ("int8", 128)])
@pytest.mark.parametrize("layout", ["nt", "nn"])
def test_types(check, problem, dtype, block_k, layout):
    # The tensor cores transpose 16-bit operands only; others pass through registers, and may be declined.
    direct = layout == "nt" or dtype == "fp16"
    check(shapes(problem, dtype, layout), SQUARE._replace(block_k=block_k), rewritten=direct)


@pytest.mark.parametrize("problem", [k.Gemm, k.DescriptorGemm])
@pytest.mark.parametrize("stages", [1, 2, 3, 4])
@BOTH_WARP_COUNTS
def test_trip_counts(check, problem, config, stages):
    check(depths(problem) + shapes(problem), config._replace(stages=stages), rewritten=stages > 2)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((1, 512, 512), "nt"),
        ((257, 512, 512), "nt"),
        ((257, 131, 512), "nt"),
        ((257, 131, 512), "nn"),
        ((256, 256, 200), "nt"),
        ((255, 257, 199), "nn"),
        ((256, 256, 1), "nn"),
    ],
    ids=str,
)
def test_unaligned_sizes(check, shape, layout):
    check([k.Gemm(*shape, "fp16", layout)], SQUARE, rewritten=False)


@pytest.mark.parametrize(
    "config",
    [
        Config(16, 64, 128, warps=4),
        Config(64, 16, 16, warps=4),
        Config(64, 64, 32, warps=4, stages=5),
        Config(64, 256, 32, warps=8),
        Config(128, 128, 64, warps=4),
        Config(128, 256, 64, warps=8, stages=4),
        Config(256, 128, 64, warps=8),
        Config(256, 128, 64, warps=16),
    ],
    ids=str,
)
def test_tile_shapes(check, config):
    check(shapes(k.Gemm), config, rewritten=False)


@pytest.mark.parametrize("layout", ["nt", "nn"])
@BOTH_WARP_COUNTS
def test_descriptors_made_in_the_kernel(check, config, layout):
    check(shapes(k.DescriptorGemm, "bf16", layout, in_kernel=True), config)


def test_descriptors_with_rows_of_any_count(check):
    check([k.DescriptorGemm(257, 136, 200), k.DescriptorGemm(3, 8, 8)], WIDE)


@pytest.mark.skipif(not k.HAS_BLOCK_POINTERS, reason="this Triton has no block pointers")
@pytest.mark.parametrize("layout", ["nt", "nn"])
def test_block_pointers(check, layout):
    check(shapes(k.BlockPointerGemm, "bf16", layout) + depths(k.BlockPointerGemm, layout=layout), SQUARE)


@pytest.mark.parametrize("problem", [k.PersistentGemm, k.PersistentDescriptorGemm])
@pytest.mark.parametrize("flatten", [False, True], ids=["nested", "flattened"])
@pytest.mark.parametrize("config", [WIDE, NARROW, SQUARE._replace(stages=2)], ids=str)
def test_persistent(check, problem, flatten, config):
    # Few programs, so that each carries the ring's position over many tiles; with the small shapes, some get no tile.
    options = {"flatten": flatten, "programs": 12}
    problems = shapes(problem, **options) + depths(problem, **options)
    check(problems, config, rewritten=not flatten and config.stages > 2)


def test_persistent_with_descriptors_made_in_the_kernel(check):
    check(shapes(k.PersistentDescriptorGemm, in_kernel=True), WIDE)


@pytest.mark.parametrize("problem", [k.GatheredGemm, k.BiasGemm, k.DualGemm])
@BOTH_WARP_COUNTS
def test_fused(check, problem, config):
    check(shapes(problem) + depths(problem), config)


@pytest.mark.parametrize("fill", [0.0, 1.5])
@pytest.mark.parametrize("stages", [1, 3])
def test_other(check, fill, stages):
    problems = [k.PaddedGemm(m, n, depth, fill=fill) for m, n, depth in SHAPES if m > 48]
    check(problems, SQUARE._replace(stages=stages), rewritten=fill == 0 and stages > 2)
