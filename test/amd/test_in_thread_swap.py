"""`in-thread-swap` moves the right bytes, with the fewest permutes, and never costs more than stock Triton."""

import random

import ml_dtypes
import numpy as np
import pytest
from bench.amd import amd_kernels as kernels
from bench.amd import suite as bench
from support.amd.harness import TARGETS, lanes_of, reasons
from support.amd.llvm import Wave, number, permute
from support.harness import MINOR, launches
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.compiler import compile as compile_kernel
from triton.experimental.gluon._runtime import GluonASTSource

from warpweave._compiler.amd import amdgcn

DTYPES = {"i8": np.int8, "fp8e5": ml_dtypes.float8_e5m2, "fp16": np.float16, "bf16": ml_dtypes.bfloat16}


def both(arch, kernel, types, constants):
    """The kernel compiled with the passes off and on, for plain pointers."""
    signature = dict(zip(kernel.arg_names, types, strict=False)) | dict.fromkeys(constants, "constexpr")
    aligned = {(at,): [["tt.divisibility", 16]] for at in range(len(types))}
    source = (GluonASTSource if kernel.is_gluon() else ASTSource)(kernel, signature, constants, aligned)
    target = GPUTarget("hip", arch, lanes_of(arch))
    stock, ours = (compile_kernel(source, target, {"num_warps": 1, "warpweave": on}) for on in (False, True))
    if not reasons(ours, "split-byte-shuffles"):  # or stock's code is wrong
        assert all(np.less_equal(amdgcn.cost(ours.asm["amdgcn"]), amdgcn.cost(stock.asm["amdgcn"])))
    return stock, ours


def fewest(origins):
    """One permute for each word that is not there already, and half of one for each source past its second."""
    words = np.reshape(origins, (-1, 4))
    moved = (words != words[:, :1] // 4 * 4 + np.arange(4)).any(1).sum()
    return moved + -(-sum(max(len(set(word // 4)) - 2, 0) for word in words) // 2)


def transposed(values, bits):
    """Element i comes from the index that has bit j of i as its bit `bits[j]`."""
    index = np.arange(len(values))
    return values[sum((index >> at & 1) << bit for at, bit in enumerate(bits))]


def check_move(arch, dtype, bits, convert):
    size = np.dtype(DTYPES[dtype]).itemsize
    _, ours = both(arch, kernels.move_bits, [f"*{dtype}"] * 2, kernels.moving(bits, lanes_of(arch), convert))
    source = np.random.default_rng(0).integers(0, 256, (1 << len(bits), size), np.uint8)
    target = np.zeros_like(source)
    Wave(lanes_of(arch), source, target).run(ours.asm["llir"])
    np.testing.assert_array_equal(target, transposed(source, bits))
    return ours


def test_the_model_of_the_instruction_is_the_manuals():
    def word(value):
        return np.uint32([[value]]).view(np.uint8)

    assert number(permute(word(0x77669944), word(0xB3221100), word(0x05010400))) == 0x99114400
    assert number(permute(word(0x77669944), word(0xB3221100), word(0x0D0C0908))) == 0xFF00FF00


@pytest.mark.parametrize("seed", range(MINOR * 100, MINOR * 100 + 24))
def test_random_pairs_of_layouts(seed):
    dice = random.Random(seed)
    arch, dtype, registers = TARGETS[seed % 3], dice.choice(list(DTYPES)), dice.randint(3, 6)
    inside = dice.sample(range(registers), registers)
    bits = inside + list(range(registers, registers + lanes_of(arch).bit_length() - 1))
    if crosses := seed % 4 == 0:
        register, lane = dice.randrange(registers), dice.randrange(registers, len(bits))
        bits[register], bits[lane] = bits[lane], bits[register]
    ours = check_move(arch, dtype, bits, convert=crosses or dice.random() < 0.6)
    if not crosses and "it would take" not in reasons(ours, "in-thread-swap", applied=False):
        size = np.dtype(DTYPES[dtype]).itemsize
        bound = fewest(transposed(np.arange(size << registers).reshape(-1, size), inside))
        whole_words = (size << registers) // 4  # which the register allocator may have to copy
        assert bench.shuffles(amdgcn.code(ours.asm["amdgcn"])) <= max(bound, whole_words)


@pytest.mark.parametrize("arch", TARGETS)
@pytest.mark.parametrize(("dtype", "convert"), [("i8", True), ("i8", False), ("fp16", True)])
def test_an_8_by_8_transposition_takes_32_instructions(arch, dtype, convert):
    ours = check_move(arch, dtype, [3, 4, 5, 0, 1, 2, *range(6, 5 + lanes_of(arch).bit_length())], convert)
    assert bench.shuffles(amdgcn.code(ours.asm["amdgcn"])) == 32


@pytest.mark.parametrize("arch", TARGETS)
def test_words_from_three_planes_share_their_first_permutes(arch):
    size = 16 * lanes_of(arch)
    _, ours = both(arch, kernels.interleave, ["*i8"] * 4, {"SIZE": size})
    luma, blue, red = (np.random.default_rng(n).integers(0, 256, size * k, np.uint8) for n, k in enumerate((2, 1, 1)))
    target = np.zeros((size, 4), np.uint8)
    Wave(lanes_of(arch), luma, blue, red, target).run(ours.asm["llir"])
    np.testing.assert_array_equal(target, np.stack([luma[::2], blue, luma[1::2], red], 1))
    assert ours.asm["amdgcn"].count("v_perm_b32") == 24


def test_the_packing_around_an_exchange_between_lanes_is_planned_too():
    ours = check_move("gfx950", "i8", [3, 4, 11, 0, 1, 2, 6, 7, 8, 9, 10, 5], convert=True)
    assert "after lowering" in reasons(ours, "in-thread-swap")
    assert bench.shuffles(amdgcn.code(ours.asm["amdgcn"])) == 32 + 8  # the permutes, and the swaps of lanes


@pytest.mark.parametrize(("arch", "most"), [("gfx942", 32), *[("gfx1250", 0)] * (MINOR > 6)])
def test_an_fp8_product_moves_no_byte_twice(arch, most):
    (case,) = (case for case in bench.cases(arch, 256) if "fp8" in case.name)
    with launches(arch, run=False):
        stock, ours = (case.launch([np.empty(*tensor) for tensor in case.tensors], on) for on in (False, True))
    assert bench.measure(ours)[2] == most
    assert all(np.less_equal(bench.measure(ours), bench.measure(stock)))


def test_a_rewrite_that_costs_more_is_dropped(monkeypatch, empty_cache):
    cost = amdgcn.cost
    monkeypatch.setattr(amdgcn, "cost", lambda text: cost(text)._replace(vgprs=100 * (text.count("v_perm") == 32)))
    bits = [3, 4, 5, 0, 1, 2, *range(6, 12)]
    stock, ours = both("gfx942", kernels.move_bits, ["*i8"] * 2, kernels.moving(bits, 64, convert=False))
    assert ours.kernel == stock.kernel
    assert "100 VGPRs, where Triton takes" in reasons(ours, "in-thread-swap", applied=False)
