"""A launch computes its plan's descriptors and tests its guards; if one fails, a plainer binary runs."""

from types import SimpleNamespace

import pytest
import triton
import triton.language as tl
from hypothesis import given, settings
from hypothesis import strategies as st
from support.generator import gemms
from support.generator.sources import kernel_of
from triton.backends.nvidia import driver as nvidia

import warpweave
from warpweave._compiler.descriptors import Layout, Memory
from warpweave._compiler.guard_values import MOST_VALUES, Values
from warpweave._compiler.guards import Opcode, Refusal

M, N, K, EXPERT = 80, 144, 112, 1 << 16
A, B = 1 << 24, 1 << 25


def tensor(address, start=None, dtype=tl.float16):
    storage = SimpleNamespace(data_ptr=lambda: start or address, nbytes=lambda: 3 * 2 * EXPERT)
    return SimpleNamespace(dtype=dtype, data_ptr=lambda: address, untyped_storage=lambda: storage)


@pytest.fixture
def launch(stub_driver):
    """Gives the schedule that ran, and what Triton's own launcher asked the driver to encode."""
    kernel, ran, encoded = kernel_of(gemms.source_of(gemms.Gemm(experts="loaded"))), [], []

    def encode(address, swizzle, size, kind, block, shape, strides, padding):
        encoded.append((address, size, block, shape, strides))

    def launcher_cls(source, metadata):
        described = [at for at, kind in enumerate(source.signature.values()) if kind.startswith("tensordesc")]

        def run(*arguments):
            assert len(arguments[9:]) == len(source.signature)
            ran.append(metadata.warpweave_schedule)
            for at, meta in zip(described, metadata.tensordesc_meta, strict=True):
                more = [None] * (nvidia.make_tensordesc_arg.__code__.co_argcount - 2)
                nvidia.make_tensordesc_arg(arguments[9 + at], meta, *more)

        return run

    def launch(b, k=K):
        encoded.clear()
        others = tensor(1 << 26, dtype=tl.float32), tensor(1 << 27, dtype=tl.float32), tensor(1 << 28, dtype=tl.int32)
        sizes = M, N, k, 128, 1, EXPERT, 1, 256, N, 128, 0
        kernel[(6,)](tensor(A), b, *others, *sizes, warpweave_schedule="tma+producer")
        return ran.pop(), encoded

    stub_driver.launcher_cls = launcher_cls
    stub_driver.utils.fill_tma_descriptor = stub_driver.utils.fill_tma_descriptor_tiled = encode
    warpweave.enable(strict=True)
    return launch


def test_the_launch_makes_the_descriptors(launch):
    assert launch(tensor(B)) == (
        "tma+producer",
        [(A, 2, [64, 32], [M, K], [128, 1]), (B, 2, [1, 64, 32], [3, N, K], [EXPERT, 256, 1])],
    )
    assert [each[0] for each in launch(tensor(2 * B))[1]] == [A, 2 * B]
    assert launch(tensor(B), k=0) == ("producer", [])
    # The expert -1 would lie in this storage.
    assert launch(tensor(B + 2 * EXPERT, start=B)) == ("producer", [])
    assert launch(triton.MockTensor(tl.float16)) == ("producer", [])


def test_a_loaded_index_is_bounded_by_its_storage():
    layout = Layout(0, 2, 32, [(1 << 31) - 1, 4, 16], [128, 16, 1], loaded=0)
    assert layout.place(Memory(1024, range(1024, 2048))) == (1056, [4, 4, 16])
    for memory, reason in [
        (Memory(1026, range(1024, 2048)), "multiple of 16"),
        (Memory(1136, range(1024, 2048)), "could be negative"),
        (Memory(1024, range(1024, 1024)), "empty"),
        (Memory(1024, range(1024, 1 << 40)), "over 2\\^31"),
    ]:
        with pytest.raises(Refusal, match=reason):
            layout.place(memory)


def _wrapped(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_OPERATIONS = {
    Opcode.ADD: lambda a, b: a + b,
    Opcode.SUBTRACT: lambda a, b: a - b,
    Opcode.MULTIPLY: lambda a, b: a * b,
    Opcode.DIVIDE: _quotient,
    Opcode.REMAINDER: lambda a, b: a - b * _quotient(a, b),
    Opcode.MINIMUM: min,
    Opcode.MAXIMUM: max,
}


@settings(derandomize=True, database=None, max_examples=200)
@given(st.sampled_from(list(_OPERATIONS)), st.sampled_from([32, 64]), st.data())
def test_a_guard_computes_as_the_kernel_does(opcode, bits, data):
    a, b = (data.draw(st.integers(-(1 << bits - 1), (1 << bits) - 1).filter(bool)) for _ in range(2))
    guard = [Opcode.PARAMETER, bits, 0, 0, Opcode.PARAMETER, bits, 1, 0, opcode, bits, 0, 1]
    wanted = _wrapped(_OPERATIONS[opcode](_wrapped(a, bits), _wrapped(b, bits)), bits)
    assert Values(guard, (1, 1, 1), {0: a, 1: b}).most(2) == wanted


def test_a_grid_too_large_to_list_is_refused():
    guard = [Opcode.CONSTANT, 64, 0, 0, Opcode.PROGRAMS, 32, 0, 0, Opcode.COUNT, 0, 0, 1]
    assert Values(guard, (MOST_VALUES, 1, 1), {}).most(2) == MOST_VALUES - 1
    with pytest.raises(Refusal, match="values to list"):
        Values(guard, ((1 << 31) - 1, 1, 1), {})
