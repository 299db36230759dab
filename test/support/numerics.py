"""What `exact` and `fast` numerics promise, checked on an attention kernel as servers write it."""

import numpy as np
import triton
import triton.language as tl

import warpweave
from support.harness import launches, normal, wide
from warpweave._compiler.schedules import named

ROWS, KEYS, DEPTH = 64, 256, 32
# All rows see the first 128 keys.
LENGTH, SHIFT = 197, 141
ONE_SCALE, EXP2 = "this softmax uses `exp2`, with one scale", "this softmax uses `exp2`"
IN_MMA = "this dot accumulates in the MMA, and is scaled after the loop"
WIDER = "an iteration takes 128 keys, not 32"
STOCK, FAST = {"warpweave": False}, {"warpweave": True, "warpweave_numerics": "fast"}
_ODD = {
    "rows that are wholly masked": {"shift": -20},
    "no iteration, and a scale that is no number": {"length": 0, "v_scale": np.nan},
    "huge scores": {"scale": 3e30},
    "a scale of 0": {"scale": 0, "v_scale": 0},
    "a scale that is no number": {"scale": np.nan},
    "an infinite scale": {"scale": np.inf},
    "NaN in a query": {"spoil": (0, np.nan)},
    "NaN in a key": {"spoil": (1, np.nan)},
    "infinity in a key": {"spoil": (1, np.inf)},
    "infinity in a value": {"spoil": (2, -np.inf)},
}


@triton.jit(do_not_specialize=["length", "shift"])
def attend(q, k, v, out, lse, scale, v_scale, length, shift, FORM: tl.constexpr, HEIGHT: tl.constexpr):
    rows, depth = tl.program_id(0) * HEIGHT + tl.arange(0, HEIGHT), tl.arange(0, 32)
    queries = tl.load(q + rows[:, None] * 32 + depth[None, :])
    total, weight = tl.zeros((HEIGHT, 32), tl.float32), tl.zeros((HEIGHT,), tl.float32)
    top = tl.full((HEIGHT,), -float("inf"), tl.float32)
    for start in range(0, length, 32):
        columns = start + depth
        tile, inside = columns[:, None] * 32 + depth[None, :], columns < length
        keys = tl.load(k + tile, inside[:, None], 0.0).to(queries.dtype)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * scale
        hidden = -3.4e38 if FORM == "finite mask" else -float("inf")
        scores = tl.where(inside[None, :] & (columns[None, :] <= rows[:, None] + shift), scores, hidden)
        if FORM == "base 2":
            scores *= 1.44269504
        peak = tl.max(scores, 1)
        if FORM != "unguarded":
            peak = tl.where(peak == -float("inf"), -1e20, peak)
        peak = tl.maximum(top, peak)
        if FORM == "base 2":
            shrink, weights = tl.exp2(top - peak), tl.exp2(scores - peak[:, None])
        else:
            shrink, weights = tl.exp(top - peak), tl.exp(scores - peak[:, None])
        values = tl.load(v + tile, inside[:, None], 0.0).to(queries.dtype)
        part = tl.dot(weights.to(values.dtype), values, input_precision="ieee")
        total = total * shrink[:, None] + (part if FORM == "unscaled values" else part * v_scale)
        weight, top = weight * shrink + tl.sum(weights, 1), peak
    tl.store(out + rows[:, None] * 32 + depth[None, :], total / tl.where(weight == 0, 1.0, weight)[:, None])
    if FORM == "lse":
        tl.store(lse + rows, top + tl.log(weight))


def operands(dtype="fp16", seed=0):
    return [normal((rows, DEPTH), dtype, seed + at) for at, rows in enumerate((ROWS, KEYS, KEYS))]


def launch(
    q, k, v, *, form="plain", height=16, narrow=False, scale=0.2, v_scale=0.7, length=LENGTH, shift=SHIFT, **options
):
    """The compiled kernel, the output and each row's log-sum-exp."""
    out, lse = np.zeros(q.shape, q.dtype if narrow else np.float32), np.zeros(ROWS, np.float32)
    sizes = float(scale), float(v_scale), length, shift
    return attend[(ROWS // height,)](q, k, v, out, lse, *sizes, form, height, **options), out, lse


def expected(q, k, v, scale=0.2, v_scale=0.7, length=LENGTH, shift=SHIFT):
    scores = wide(q) @ wide(k).T * np.float32(scale)
    scores[~np.tri(ROWS, KEYS, shift, dtype=bool) | (np.arange(KEYS) >= length)] = -np.inf
    top = scores.max(1, keepdims=True)
    weights = np.exp(scores - top)
    weight = weights.sum(1, keepdims=True)
    return weights @ wide(v) / weight * np.float32(v_scale), (top + np.log(weight))[:, 0]


def folds(compiled):
    done = (each for each in warpweave.report(compiled) if each.applied)
    return {each.reason for each in done if each.pass_name in ("fold-scales", "widen-loops")}


def _widens(schedule):
    """That takes a result of 16 bits."""
    return bool(named(schedule).keys)


def check_error(target, form, dtype, schedule, running=launches):
    """Against float64. Returns the folds."""
    for seed, scale in enumerate((0.125, 0.2, -0.7, 3.0)):
        inputs, settings = operands(dtype, 3 * seed), {"form": form, "scale": scale, "narrow": _widens(schedule)}
        with running(target):
            _, *stock = launch(*inputs, **settings, **STOCK)
            compiled, *ours = launch(*inputs, **settings, **FAST, warpweave_schedule=schedule)
        for got, theirs, want in zip(ours, stock, expected(*inputs, scale)[: 1 + (form == "lse")], strict=False):
            error, stocks, size = map(np.linalg.norm, (wide(got) - want, wide(theirs) - want, want))
            assert error <= 1.1 * stocks < 0.01 * size, f"at scale {scale}: {error} against stock's {stocks}"
    return folds(compiled)


def check_odd_values(form, schedule, running=launches):
    """NaN and infinity come where they do under stock. Returns the folds."""
    odd_results = 0
    for name, case in _ODD.items():
        inputs, settings = operands(), {"form": form, "narrow": _widens(schedule), **case}
        if spoil := settings.pop("spoil", None):
            inputs[spoil[0]][50, 3] = spoil[1]
        with running():
            _, want, _ = launch(*inputs, **settings, **STOCK)
            compiled, got, _ = launch(*inputs, **settings, **FAST, warpweave_schedule=schedule)
        np.testing.assert_allclose(
            got, want, rtol=0, atol=4e-3 if settings["narrow"] else 2e-3, equal_nan=True, err_msg=name
        )
        odd_results += not np.isfinite(want).all()
    assert odd_results >= 6
    return folds(compiled)


def check_bits(schedule, height=16, form="plain", cache="fp16", running=launches):
    """With `exact` numerics. Returns the report's reasons."""
    inputs, settings = (operands()[0], *operands(cache)[1:]), {"height": height, "form": form}
    with running():
        _, want, _ = launch(*inputs, **settings, **STOCK)
        compiled, got, _ = launch(*inputs, **settings, warpweave=True, warpweave_schedule=schedule)
    np.testing.assert_array_equal(got, want)
    return {each.reason for each in warpweave.report(compiled)}
