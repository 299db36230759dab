"""Random chains of views see the elements that NumPy's do, or are refused with a line."""

import itertools
import os
import random
import re

import numpy as np
import pytest
from support.harness import launches, without_code_generation
from support.tlx.cases import numbered
from test_tlx_errors import load_kernel
from triton.compiler.errors import CompilationError

_SEEDS = range(int(os.environ.get("WARPWEAVE_TLX_SEEDS", "30")))


def random_shape(dice, size):
    bits, rank = size.bit_length() - 1, dice.choice((1, 2, 2, 2, 3))
    cuts = [0, *sorted(dice.randint(0, bits) for _ in range(rank - 1)), bits]
    return [1 << high - low for low, high in itertools.pairwise(cuts)]


def random_view(dice, places):
    """The text of a view of `view`, and the same view of `places`."""
    kind = dice.choice(("slice", "slice", "trans", "reshape", "index"))
    if kind == "slice":
        shape = [max(1, extent >> dice.choice((0, 0, 1, 2, 4))) for extent in places.shape]
        start = [dice.randrange(0, whole, part) for whole, part in zip(places.shape, shape, strict=True)]
        window = tuple(slice(at, at + extent) for at, extent in zip(start, shape, strict=True))
        return f"tlx.local_slice(view, {start}, {shape})", places[window]
    if kind == "trans":
        dims = dice.sample(range(places.ndim), places.ndim)
        return f"tlx.local_trans(view, {dims})", places.transpose(dims)
    if kind == "reshape":
        shape = random_shape(dice, places.size)
        return f"tlx.local_reshape(view, {shape})", places.reshape(shape)
    row = dice.randrange(len(places))
    return f"view[{row}]", np.atleast_1d(places[row])


@pytest.mark.parametrize("seed", _SEEDS)
def test_a_chain_of_views(seed, tmp_path):
    dice = random.Random(seed)
    size, dtype = 1 << dice.randint(6, 13), dice.choice(("int8", "float16", "float32", "int64"))
    shape = random_shape(dice, size)
    places, lines = np.arange(size).reshape(shape), []
    for _ in range(dice.randint(1, 3)):
        text, places = random_view(dice, places)
        lines.append(f"    view = {text}")
    steps = "\n".join(lines)
    source = f"""
@triton.jit
def kernel(x, seen, y):
    view = tlx.local_alloc({shape}, tlx.dtype_of(x), 3)[1]
    whole = view
    tlx.local_store(whole, tl.reshape(tl.load(x + tl.arange(0, {size})), {shape}))
{steps}
    values = tlx.local_load(view)
    tl.store(seen + tl.arange(0, {places.size}), tl.reshape(values, [{places.size}]))
    tlx.local_store(view, -values)
    tl.store(y + tl.arange(0, {size}), tl.reshape(tlx.local_load(whole), [{size}]))
"""
    x, seen, y = numbered((size,), dtype), np.zeros(places.size, dtype), np.zeros(size, dtype)
    try:
        with without_code_generation(), launches():
            load_kernel(source, tmp_path)[(1,)](x, seen, y, num_warps=dice.choice((1, 4, 8)))
    except CompilationError as error:
        assert re.search(r"\.py:\d+: a slice or a transposed view cannot be reshaped", str(error))
        assert re.search(r"(slice|trans)\(.*(reshape\(|view\[)", steps, re.DOTALL)
        return
    np.testing.assert_array_equal(seen, x[places.ravel()])
    x[places.ravel()] *= -1
    np.testing.assert_array_equal(y, x)
