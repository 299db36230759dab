"""Attention gives the same bits off and on."""

import pytest
from examples import kernels as k
from examples.kernels import Config

LARGE = Config(128, 128, warps=8)
SMALL = Config(64, 64, warps=4)
CAUSAL = pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])
FORWARD = pytest.mark.parametrize("problem", [k.Attention, k.DescriptorAttention])


def lengths(problem, *args, **kwargs):
    """One trip to many; a causal kernel's first program has none in its first loop. The last fills the GPU."""
    sizes = ((2, 128), (2, 256), (2, 384), (2, 640), (20, 1024))
    return [problem(1, heads, length, *args, **kwargs) for heads, length in sizes]


@FORWARD
@CAUSAL
@pytest.mark.parametrize("config", [LARGE, SMALL, Config(128, 64, warps=8, stages=4)], ids=str)
def test_forward(check, problem, causal, config):
    check(lengths(problem, causal=causal), config)


@FORWARD
@pytest.mark.parametrize("stages", [1, 2])
def test_few_stages(check, problem, stages):
    check(lengths(problem, causal=stages == 2), LARGE._replace(stages=stages), rewritten=False)


@FORWARD
@pytest.mark.parametrize(
    ("head_dim", "config"), [(64, Config(128, 64, warps=4)), (256, Config(128, 64, warps=8, stages=2))], ids=str
)
def test_head_sizes(check, problem, head_dim, config):
    check(lengths(problem, head_dim, "fp16"), config, rewritten=head_dim == 64)


@CAUSAL
@pytest.mark.parametrize("config", [LARGE, SMALL], ids=str)
def test_ragged_lengths(check, causal, config):
    check([k.Attention(2, 8, length, causal=causal) for length in (3, 127, 129, 300, 1001)], config)


@CAUSAL
def test_descriptors_made_in_the_kernel(check, causal):
    check(lengths(k.DescriptorAttention, causal=causal, in_kernel=True), LARGE)


@pytest.mark.parametrize(
    ("head_dim", "causal", "config"),
    [(128, False, Config(128, 64, warps=8)), (64, True, Config(128, 64, warps=8)), (64, False, SMALL)],
    ids=str,
)
def test_backward(check, head_dim, causal, config):
    check(lengths(k.AttentionBackward, head_dim, "fp16", causal), config, rewritten=False)
