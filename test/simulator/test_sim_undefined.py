"""Undefined values are a fault where they have an effect, and only there."""

import numpy as np
import pytest
import triton
import triton.language as tl
from support.harness import integers, launches, spread, wide, without_code_generation

from warpweave import BoundsError, UndefinedValueError


@pytest.fixture(autouse=True)
def _quickly():
    with without_code_generation():
        yield


@triton.jit
def use(x, out, n, HOW: tl.constexpr):
    at = tl.arange(0, 64)
    inside = at < n
    values = tl.load(x + at, inside)
    if HOW == "sum":
        tl.store(out, tl.sum(values))
    elif HOW == "reverse scan":
        tl.store(out + at, tl.cumsum(values, reverse=True), inside)
    elif HOW == "address":
        tl.store(out + at, tl.load(x + values))
    elif HOW == "branch":
        if tl.max(values) > 0:
            tl.store(out, 1)
    elif HOW == "gather":
        tl.store(out + at, tl.gather(values, 63 - at, 0), inside)
    elif HOW == "masked sum":
        tl.store(out, tl.sum(tl.where(inside, values + 1, 0)))
    elif HOW == "scan":
        tl.store(out + at, tl.cumsum(values), inside)
    elif HOW == "clamped address":
        tl.store(out + at, tl.load(x + tl.minimum(values, 3)), inside)
    elif HOW == "decided mask":
        tl.store(out + at, 1, ~((values < 0) | ~inside))
    elif HOW == "times zero":
        tl.store(out + at, values * inside.to(tl.int32))
    elif HOW == "marked":
        tl.store(out + at, values)  # warpweave: intended


def run_use(how, target="sm_90"):
    out = np.zeros(64, np.int32)
    with launches(target):
        use[(1,)](np.ones(40, np.int32), out, 40, how)
    return out


@spread
@pytest.mark.parametrize("how", ["sum", "reverse scan", "address", "branch", "gather"])
def test_a_masked_load_with_no_other(how):
    with pytest.raises(UndefinedValueError, match=r"(?s)no `other` leaves element \[40\].*values = tl.load.*uses that"):
        run_use(how)


@spread
def test_so_is_a_buffer_load():
    with pytest.raises(UndefinedValueError, match="no `other`"):
        run_use("sum", "gfx942")


@spread
@pytest.mark.parametrize("how", ["masked sum", "scan", "clamped address", "decided mask", "times zero", "marked"])
def test_elements_that_are_dropped(how):
    assert run_use(how)[0]


@triton.jit
def product(a, b, c, rows, depth, K):
    i, k = tl.arange(0, 128), tl.arange(0, 64)
    acc = tl.zeros((128, 128), tl.float32)
    for at in range(0, K, 64):
        left = tl.load(a + i[:, None] * K + at + k[None, :], i[:, None] < rows)
        right = tl.load(b + (at + k[:, None]) * 128 + i[None, :], at + k[:, None] < depth)
        acc = tl.dot(left, right, acc)
    tl.store(c + i[:, None] * 128 + i[None, :], acc, i[:, None] < rows)


@spread
@pytest.mark.parametrize(("target", "passes"), [("sm_80", False), ("sm_90", False), ("sm_90", True), ("sm_100", False)])
def test_a_dot_spoils_only_rows_or_columns(target, passes, forced):
    a, b, c = integers((100, 256)), integers((256, 128)), np.zeros((100, 128), np.float32)
    with launches(target):
        product[(1,)](a, b, c, 100, 256, 256, warpweave=passes)
        np.testing.assert_array_equal(c, wide(a) @ wide(b))
        with pytest.raises(UndefinedValueError, match=r"(?s)no `other`.*right = tl.load"):
            product[(1,)](a, b, c, 100, 240, 256, warpweave=passes)


@triton.jit(do_not_specialize=["start", "n"])
def promise(x, out, start, n, HINT: tl.constexpr):
    at = tl.arange(0, 64)
    if HINT == "multiple_of":
        places = tl.multiple_of(start + at, 16)
    elif HINT == "max_contiguous":
        places = tl.max_contiguous((start + at) % 70, 64)
    elif HINT == "max_constancy":
        places = tl.max_constancy((start + at) // 16, 16)
    elif HINT == "pointer":
        x, places = tl.multiple_of(x + start, 16), at
    else:
        tl.assume(start < 16)
        places = start + at
    tl.store(out + at, tl.load(x + places), at < n)


@spread
@pytest.mark.parametrize(
    ("hint", "right", "wrong", "words"),
    [
        ("multiple_of", 32, 3, r"multiple_of\(..., 16\) is false: element \[0\] is 3"),
        ("max_contiguous", 6, 10, r"max_contiguous\(..., 64\) is false: element \[60\] is 0"),
        ("max_constancy", 16, 1, r"max_constancy\(..., 16\) is false: element \[15\] is 1"),
        ("pointer", 4, 2, r"multiple_of\(..., 16\) is false: the value is 0x\w+8"),
        ("assume", 15, 16, "tl.assume is given a false condition"),
    ],
)
def test_a_false_hint(hint, right, wrong, words):
    x, out = np.ones(128, np.int32), np.zeros(64, np.int32)
    with launches():
        promise[(1,)](x, out, right, 64, hint)
        with pytest.raises(UndefinedValueError, match=words):
            promise[(1,)](x, out, wrong, 64, hint)
        if hint == "max_contiguous":  # It is false only of elements that the store leaves out.
            promise[(1,)](x, out, wrong, 60, hint)


def test_a_table_of_pointers_reaches_live_arrays_and_no_further():
    @triton.jit
    def gather(table, out, shift):
        at = tl.arange(0, 64)
        row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
        tl.store(out + tl.program_id(0) * 64 + at, tl.load(row + at + shift))

    rows = {name: np.full(64, value, np.float32) for value, name in enumerate("ab")}
    table, out = np.array([row.ctypes.data for row in rows.values()]), np.zeros((2, 64), np.float32)
    with launches():
        gather[(2,)](table, out, 0)
        np.testing.assert_array_equal(out, list(rows.values()))
        with pytest.raises(BoundsError):
            gather[(2,)](table, out, 2)
