"""What the kernels refuse, and the shapes that tracing sees. The tensors are fakes, so no GPU is needed."""

import pytest

from warpweave import kernels
from warpweave.kernels._sm90.matmul import Settings, choose


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"block": (96, 128, 64)}, r"block is \(M, N, K\).*not \(96, 128, 64\)"),
        ({"block": (128, 128)}, r"block is \(M, N, K\)"),
        ({"block": (128, 256, 64), "stages": 5}, "stages must be from 2 to 4"),
        ({"stages": 1}, "stages must be from 2"),
        ({"block": (64, 128, 64), "partitions": 2}, "cannot have 2 partitions"),
        ({"block": (128, 64, 64), "multicast": True}, "multicast needs a block of 128 columns"),
    ],
)
def test_settings_that_no_kernel_has(settings, message):
    with pytest.raises(ValueError, match=message):
        choose(Settings(**settings), 4096, 4096, 132, (False, False))


def test_a_setting_limits_the_blocks_that_are_chosen():
    assert choose(Settings(), 64, 64, 132, (False, False)).block_n == 64
    assert choose(Settings(multicast=True), 64, 64, 132, (False, False)).cluster == 2
    assert choose(Settings(partitions=2), 64, 64, 132, (False, False)).block_m == 128
    assert choose(Settings(stages=6), 8192, 8192, 132, (False, False)).stages == 6


@pytest.fixture
def fake():
    """Makes a tensor that claims to be on a GPU."""
    torch = pytest.importorskip("torch")
    from torch._subclasses.fake_tensor import FakeTensorMode

    with FakeTensorMode():
        yield lambda *shape, dtype="bfloat16", device="cuda": torch.empty(
            shape, dtype=getattr(torch, dtype), device=device
        )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: kernels.matmul(t(4, 8, dtype="float32"), t(8, 4)), TypeError, "a is torch.float32"),
        (lambda t: kernels.matmul(t(4, 8, dtype="float16"), t(8, 4)), TypeError, "takes one type"),
        (lambda t: kernels.matmul([[1.0]], t(1, 1)), TypeError, "a is a list"),
        (lambda t: kernels.matmul(t(4, 8), t(9, 4)), ValueError, r"not \(4, 8\) and \(9, 4\)"),
        (lambda t: kernels.matmul(t(4, 8, device="cpu"), t(8, 4, device="cpu")), ValueError, "a is on cpu"),
        (lambda t: kernels.attention(*[t(1, 2, 8, 96)] * 3), ValueError, "a depth of 64 or 128"),
        (lambda t: kernels.attention(t(1, 3, 8, 64), *[t(1, 2, 8, 64)] * 2), ValueError, "a multiple of those"),
        (lambda t: kernels.attention(t(1, 2, 8, 64), *[t(1, 2, 0, 64)] * 2), ValueError, "at least one key"),
        (lambda t: kernels.attention(*[t(1, 2, 8, 64)] * 3, variant="fast"), ValueError, "not 'fast'"),
        (lambda t: kernels.layer_norm(t(2, 131073)), ValueError, "at most 131072"),
        (lambda t: kernels.layer_norm(t(2, 8), t(7)), ValueError, r"weight must have shape \(8,\)"),
    ],
)
def test_bad_tensors(fake, call, error, message):
    with pytest.raises(error, match=message):
        call(fake)


def test_traced_shapes(fake):
    assert kernels.matmul(fake(2, 3, 40), fake(40, 7)).shape == (2, 3, 7)
    assert kernels.layer_norm(fake(2, 3, 40)).shape == (2, 3, 40)
    by_position = fake(2, 100, 4, 64).transpose(1, 2)
    assert kernels.attention(by_position, *[fake(2, 2, 9, 64)] * 2).stride() == by_position.stride()
