"""The choices that make up a generated kernel. The defaults give a plain matrix product."""

import dataclasses
import random

import numpy as np

from support.harness import DTYPES, MINOR

_POINTER_STYLES = ["carried", "carried", "rebuilt", "rebuilt", *["block pointer"] * (MINOR < 8)]
_DESCRIPTOR_STYLES = ["host descriptor", "host descriptor", "kernel descriptor"]
_BODIES = ["two accumulators", "attention", "attention", "attention", "scaled", "added", "chained", "backward", "late"]
_ALIASINGS = [
    "output is input",
    *["earlier tile feeds later", "sets next count"] * 2,
    "overwrites read",
    "feeds next trip",
]
_EXTRAS = [
    "vector",
    "scalar",
    "sum",
    "store",
    "atomic",
    "dot before",
    "dot after",
    "tile sum",
    "inner loop",
    "store first",
]
# Several accesses to one tile of the output.
_REVISITS = ["overwritten", "added to", "read back", "swapped", "row sums first", "descriptor over", "over descriptor"]
_SHARED_BYTES = 190_000


@dataclasses.dataclass(frozen=True)
class Operand:
    """A matrix that the loop steps through."""

    style: str = "rebuilt"
    k_major: bool = True  # whether the axis of steps is contiguous
    mask: str = ""  # besides that of a ragged last step
    other: int = 0  # what a masked element is
    negated: bool = False


@dataclasses.dataclass(frozen=True)
class Recipe:
    a: Operand = dataclasses.field(default_factory=Operand)
    b: Operand = dataclasses.field(default_factory=Operand)
    body: str = "one dot"
    query: str = "computed"  # where a left operand that outlives the loop comes from
    bounds: str = "argument"
    indices: str = ""  # how addresses and masks are computed, if not in 32 bits with known strides
    hint: str = ""  # for `tl.range`
    nesting: str = ""
    guard: str = ""
    extra: str = ""
    aliasing: str = ""
    epilogue: str = "plain"
    waits: str = ""  # for other programs
    ragged: int = 0  # elements missing from the last step
    grid: tuple = (1,)
    dtype: str = "fp16"
    m: int = 128
    n: int = 64
    step_bytes: int = 64
    warps: int = 8
    stages: int = 3
    trips: int = 5

    @property
    def k(self):
        return self.step_bytes // np.dtype(DTYPES[self.dtype]).itemsize

    def __str__(self):
        return f"Recipe({_spell(self)})"


ONCE_WRONG = {
    "a deferred dot's operand comes from registers": Recipe(b=Operand(negated=True), body="attention"),
    "stock refills a slot under its dot": Recipe(guard="store", extra="tile sum"),
    "a TMA copy lies over the captures": Recipe(body="backward", query="descriptor", bounds="loaded"),
    "a ring lies over a descriptor's scratch": Recipe(a=Operand("kernel descriptor"), b=Operand("kernel descriptor")),
    **{f"the output is {name}": Recipe(epilogue=name, n=128, grid=(2,)) for name in _REVISITS},
    "a guessed stride lets loads pass a store": Recipe(indices="annotated stride", aliasing="recurrence"),
    "a guessed stride changes a store's layout": Recipe(indices="annotated stride", epilogue="overwritten"),
    "programs meet": Recipe(waits="grid barrier", n=128, grid=(5,)),
    "narrow dots follow the loop": Recipe(extra="narrow dots", m=64, warps=4),
}
# What `make_recipe` does not choose.
DIRECTED = {
    "a bound is reduced after Q's load": Recipe(body="attention", query="loaded", bounds="reduced", grid=(2,)),
    "an address is reduced": Recipe(extra="reduced start", grid=(5,)),
    "a bias cannot be copied": Recipe(body="attention", extra="scattered tile", grid=(5,)),
}


def _changed(choices):
    default = type(choices)()
    return {name: value for name, value in vars(choices).items() if value != getattr(default, name)}


def _spell(choices):
    return ", ".join(
        f"{name}=Operand({_spell(value)})" if isinstance(value, Operand) else f"{name}={value!r}"
        for name, value in _changed(choices).items()
    )


def simpler(choices):
    """Copies of a recipe, each with one choice put back to its default."""
    for name, value in _changed(choices).items():
        for plain in simpler(value) if isinstance(value, Operand) else [getattr(type(choices)(), name)]:
            yield dataclasses.replace(choices, **{name: plain})


def make_recipe(seed):
    dice = random.Random(seed)
    pick = dice.choice

    def rarely(usual, *others, chance=0.4):
        return pick(others) if dice.random() < chance else usual

    dtype = pick(["fp16", "fp16", "fp16", "bf16", "bf16", "bf16", "tf32", "fp8", "int8"])
    size = np.dtype(DTYPES[dtype]).itemsize
    m, n, step_bytes = pick([64, 128, 128]), pick([32, 64, 64, 128]), pick([64, 128])
    body = rarely("one dot", *_BODIES, chance=0.6)
    aliasing = rarely("", *_ALIASINGS, chance=0.18)
    # Mostly, leave a producer some registers.
    warps = 8 if m * n > 8192 and body != "one dot" and dice.random() < 0.8 else pick([4, 8])

    def operand():
        style = pick(_POINTER_STYLES if aliasing or dice.random() < 0.65 else _DESCRIPTOR_STYLES)
        return Operand(
            style="gathered" if style == "rebuilt" and not aliasing and dice.random() < 0.4 else style,
            k_major=dice.random() < (0.6 if size == 2 else 0.93),
            mask=rarely("", "across", "whole steps", chance=0.2),
            other=rarely(0, 1, chance=0.15),
            negated=size > 1 and dice.random() < 0.1,
        )

    a, b = operand(), operand()
    trips = pick([0, 1, 2, 3, 4, 5, 6, 7, 9, 11, 19])
    ragged = rarely(0, *[16] * 5, 16 if "descriptor" in a.style + b.style else 3) % (step_bytes // size)
    nestings = [*["tiles", "two loops"] * 3, "running sum", "under if", "early return", "while"]
    nesting = rarely("", *nestings, *["flattened"] * 2 * (not aliasing), chance=0.55)
    bounds = rarely("argument", "constant", "loaded", "by program", "strided", "downwards", "64-bit", chance=0.5)
    recipe = Recipe(
        a=a,
        b=b,
        body=body,
        query=pick(["computed", "loaded", "loaded", "descriptor"]),
        bounds="loaded" if aliasing == "sets next count" else bounds,
        hint=rarely("", "warp_specialize=HINT", "num_stages=2", "loop_unroll_factor=2", chance=0.2),
        nesting="tiles" if aliasing in ("earlier tile feeds later", "sets next count") else nesting,
        guard=rarely("", "dot", "loads and dot", "either dot", "reset", "store", chance=0.22),
        extra=rarely("", *_EXTRAS),
        aliasing=aliasing,
        epilogue=rarely("plain", "narrow", "narrow", "transposed", "descriptor", "accumulate", "centred", chance=0.6),
        ragged=ragged if trips and not aliasing else 0,
        grid=pick([(1,), (2,), (2,), (2, 2), (5,)] if trips < 9 else [(1,), (2,)]),
        dtype=dtype,
        m=m,
        n=n,
        step_bytes=step_bytes,
        warps=rarely(warps, 2, 16, chance=0.02),
        stages=min(pick([1, 2, 2, 3, 3, 3, 4, 5]), _SHARED_BYTES // ((m + 2 * n) * step_bytes) - 1),
        trips=trips,
    )
    if recipe.nesting == "while":
        recipe = dataclasses.replace(recipe, nesting=pick(["while", "uncounted while", "while on memory"]))
    recipe = dataclasses.replace(
        recipe,
        bounds=rarely(recipe.bounds, "while", chance=0.1 * (recipe.bounds == "argument")),
        indices=rarely("", "64-bit", "64-bit", "widened", "widened", "unknown stride", chance=0.35),
        nesting=rarely(recipe.nesting, "first peeled", "last peeled", chance=0.3 * (not recipe.nesting and trips > 0)),
        extra=rarely(recipe.extra, "row", "column", chance=0.15 * (not recipe.extra)),
    )
    recipe = dataclasses.replace(
        recipe,
        epilogue=rarely(recipe.epilogue, *_REVISITS, chance=0.25),
        waits=rarely("", "grid barrier", "cooperative", "lock", chance=0.12 * (recipe.nesting != "early return")),
        indices=rarely(recipe.indices, "annotated stride", chance=0.12),
        hint=rarely(recipe.hint, "warp_specialize=HINT", "disallow_acc_multi_buffer=True", chance=0.08),
        extra=rarely(recipe.extra, "narrow dots", chance=0.1 * (size == 2)),
        n=rarely(recipe.n, 16, chance=0.04 * (size == 2)),
    )
    by_pointers = "descriptor" not in a.style + b.style and a.style != "gathered"
    if by_pointers and not aliasing and dice.random() < (0.4 if "stride" in recipe.indices else 0.04):
        return dataclasses.replace(recipe, aliasing="recurrence", ragged=0)
    return recipe
