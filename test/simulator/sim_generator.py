"""Makes a loop kernel, and its inputs, from a seed.

All values are small whole numbers, so every correct schedule gives exactly the same result, on a GPU too.
"""

import dataclasses
import linecache
import random

import numpy as np
import triton
import triton.language as tl
from sim_harness import DTYPES, MINOR, integers

_TRITON_TYPES = {"fp16": "float16", "bf16": "bfloat16", "tf32": "float32", "fp8": "float8e4nv", "int8": "int8"}
_POINTER_STYLES = ["carried", "carried", "rebuilt", "rebuilt", *["block pointer"] * (MINOR < 8)]
_DESCRIPTOR_STYLES = ["host descriptor", "host descriptor", "kernel descriptor"]
_SHARED_BYTES = 190_000


@dataclasses.dataclass(frozen=True)
class Operand:
    """A matrix whose tiles have `width` rows, and step along its other axis."""

    name: str
    width: int
    style: str
    k_major: bool  # whether the axis of steps is contiguous
    other: int  # what a masked element is
    transform: str


@dataclasses.dataclass(frozen=True)
class Recipe:
    dtype: str
    m: int
    n: int
    k: int
    warps: int
    stages: int
    trips: int
    ragged: int  # elements missing from the last step
    a: Operand
    b: Operand
    body: str
    bounds: str
    nesting: str
    guard: str
    extra: str
    aliasing: str
    epilogue: str
    programs: int


def make_recipe(seed):
    dice = random.Random(seed)
    pick = dice.choice

    def rarely(usual, *others, chance=0.4):
        return pick(others) if dice.random() < chance else usual

    dtype = pick(["fp16", "fp16", "bf16", "bf16", "tf32", "fp8", "int8"])
    size = np.dtype(DTYPES[dtype]).itemsize
    m, n, k = pick([64, 128, 128]), pick([32, 64, 64, 128]), pick([64, 128]) // size
    body = rarely("one dot", "two accumulators", "attention", "attention", "scaled", chance=0.5)
    aliasing = rarely(
        "", "output is input", "earlier tile feeds later", "overwrites read", "feeds next trip", chance=0.15
    )
    # Mostly, leave a producer some registers.
    warps = 8 if m * n > 8192 and body != "one dot" and dice.random() < 0.8 else pick([4, 8])
    tile_bytes = (m + 2 * n) * k * size

    def operand(name, width):
        style = pick(_POINTER_STYLES if aliasing or dice.random() < 0.65 else _DESCRIPTOR_STYLES)
        style = "gathered" if style == "rebuilt" and not aliasing and dice.random() < 0.4 else style
        k_major = dice.random() < (0.6 if size == 2 else 0.9)
        transform = rarely("", "negated", chance=0.1 if size > 1 else 0)
        return Operand(name, width, style, k_major, rarely(0, 1, chance=0.1), transform)

    a, b = operand("a", m), operand("b", n)
    uses_descriptor = "descriptor" in a.style + b.style
    trips = pick([0, 1, 2, 3, 4, 5, 6, 7, 9, 11])
    nestings = [*["tiles", "two loops"] * 3, "while", "under if", "early return", *["flattened"] * 2 * (not aliasing)]
    return Recipe(
        dtype=dtype,
        m=m,
        n=n,
        k=k,
        warps=warps,
        stages=min(pick([1, 2, 2, 3, 3, 3, 4, 5]), _SHARED_BYTES // tile_bytes - 1),
        trips=trips,
        ragged=rarely(0, 16, 16, 16 if uses_descriptor else 3) % k if trips and not aliasing else 0,
        a=a,
        b=b,
        body=body,
        bounds=rarely("argument", "constant", "loaded", "by program", "strided", "downwards", chance=0.5),
        nesting="tiles" if aliasing == "earlier tile feeds later" else rarely("", *nestings, chance=0.55),
        guard=rarely("", "dot", "loads and dot", "reset", "store", chance=0.2),
        extra=rarely("", "vector", "scalar", "sum", "store", "atomic", "dot before", "dot after", "tile sum"),
        aliasing=aliasing,
        epilogue=rarely("plain", "narrow", "narrow", "transposed", "descriptor", "accumulate", "centred", chance=0.6),
        programs=pick([1, 2]),
    )


class _Writer:
    """Writes the kernel. Program p does the tiles from `p * tiles` on; A has `m` rows for each."""

    def __init__(self, recipe):
        self.r = recipe
        self.lines, self.depth = [], 0
        self.element = f"tl.{_TRITON_TYPES[recipe.dtype]}"
        self.sum = "tl.int32" if recipe.dtype == "int8" else "tl.float32"
        # A second matrix of B's kind: another B, or attention's V.
        self.v = dataclasses.replace(recipe.b, name="v") if recipe.body in ("two accumulators", "attention") else None
        self.streams = [o for o in (None if recipe.body == "attention" else recipe.a, recipe.b, self.v) if o]

    def add(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    def open(self, line):
        self.add(line)
        self.depth += 1

    def source(self):
        r = self.r
        self.open("def generated(a, b, v, a_again, out, log, side, order, counts, trips, tiles, K, ROWS):")
        self.add(f"rm = tl.arange(0, {r.m})", f"rn = tl.arange(0, {r.n})", f"rk = tl.arange(0, {r.k})")
        for operand in self.streams:
            if operand.style == "kernel descriptor":
                shape, block = self.stored(operand, self.rows(operand), "K"), self.stored(operand, operand.width, r.k)
                self.add(
                    f"{operand.name} = tl.make_tensor_descriptor({operand.name}, [{shape[0]}, {shape[1]}], [{shape[1]}, 1], {block})"
                )
        if r.nesting == "early return":
            self.add("if tl.program_id(0) == 1:", "    return")
        if r.nesting in ("tiles", "flattened"):
            self.open(f"for turn in tl.range(tiles, flatten={r.nesting == 'flattened'}):")
        else:
            self.add("turn = 0")
        if r.nesting == "while":
            self.open("while turn < tiles:")
        self.tile()
        if r.nesting == "while":
            self.add("turn += 1")
        return "\n".join(self.lines) + "\n"

    def rows(self, operand):
        return "ROWS" if operand.name == "a" else operand.width

    def stored(self, operand, across, along):
        return [across, along] if operand.k_major else [along, across]

    def pointers(self, operand, step, base=None):
        """A's tiles are `width` by k; the others' k by `width`."""
        is_a = operand.name == "a"
        across = "(first + rm)" if is_a else "rn"
        if operand.style == "gathered":
            across = (
                f"tl.load(order + {across}) % {self.rows(operand)}"
                if is_a
                else f"(rn + tl.load(order + {step})) % {operand.width}"
            )
        across, along = (
            f"({across})[{':, None' if is_a else 'None, :'}]",
            f"({step} * {self.r.k} + rk)[{'None, :' if is_a else ':, None'}]",
        )
        offsets = f"{across} * K + {along}" if operand.k_major else f"{along} * {self.rows(operand)} + {across}"
        return f"{base or operand.name} + ({offsets})"

    def tile(self):
        r = self.r
        self.add(f"first = (tl.program_id(0) * tiles + turn) * {r.m}")
        self.add(f"acc = tl.zeros(({r.m}, {r.n}), {self.sum})", "second = acc", f"top = tl.zeros(({r.m},), {self.sum})")
        if r.body == "attention" or r.extra in ("dot before", "dot after"):
            self.add(f"q = ((first + rm[:, None] * 7 + rn[None, :] * 3) % 5 - 2).to(tl.float32).to({self.element})")
        square = f"((rn[:, None] + rn[None, :]) % 3 - 1).to(tl.float32).to({self.element})"
        if r.extra == "dot before":
            self.add(f"acc = tl.dot(q, {square}, acc, out_dtype={self.sum})")
        count = {
            "constant": r.trips,
            "loaded": "tl.load(counts + turn)",
            "by program": "trips - tl.program_id(0) - turn",
        }
        self.add(f"count = {count.get(r.bounds, 'trips')}")
        if r.nesting == "under if":
            self.open("if tl.program_id(0) == 0:")
        for low, high in (
            [("0", "count // 2"), ("count // 2", "count")] if r.nesting == "two loops" else [("0", "count")]
        ):
            self.loop(low if r.bounds != "by program" else f"max({low}, 0)", high)
        self.depth -= r.nesting == "under if"
        if r.extra == "dot after":
            self.add(f"acc = tl.dot(q, {square}, acc, out_dtype={self.sum})")
        self.add("acc += top[:, None]" + " - second" * (r.body == "two accumulators"))
        self.epilogue()

    def loop(self, low, high):
        r = self.r
        for operand in self.streams:
            if operand.style == "carried":
                self.add(f"{operand.name}_at = {self.pointers(operand, f'({low})')}")
        if r.bounds == "strided":
            self.open(f"for start in range(({low}) * {r.k}, ({high}) * {r.k}, {r.k}):")
            self.add(f"step = start // {r.k}")
        elif r.bounds == "downwards":
            self.open(f"for left in range({high} - ({low}), 0, -1):")
            self.add(f"step = {high} - left")
        else:
            self.open(f"for step in range({low}, {high}):")
        depth = self.depth
        if r.guard == "reset":
            self.add("if step == 2:", "    acc = tl.zeros_like(acc)")
        if r.guard == "loads and dot":
            self.open("if tl.load(order + step) % 3 != 0:")
        for operand in self.streams:
            self.load(operand)
        if r.guard == "dot":
            self.open("if step % 3 != 1:")
        self.multiply()
        self.depth = depth
        self.side_effects()
        for operand in self.streams:
            if operand.style == "carried":
                self.add(f"{operand.name}_at += {r.k}" + f" * {self.rows(operand)}" * (not operand.k_major))
        self.depth -= 1

    def load(self, operand):
        r, name, is_a = self.r, operand.name, operand.name == "a"
        corner = self.stored(operand, "first" if is_a else 0, f"step * {r.k}")
        turned = ".T" * (is_a != operand.k_major)
        if "descriptor" in operand.style:
            value = f"{name}.load([{corner[0]}, {corner[1]}]){turned}"
        elif operand.style == "block pointer":
            shape, block = self.stored(operand, self.rows(operand), "K"), self.stored(operand, operand.width, r.k)
            pointer = f"tl.make_block_ptr({name}, ({shape[0]}, {shape[1]}), ({shape[1]}, 1), ({corner[0]}, {corner[1]}), {tuple(block)}, (1, 0))"
            value = f"tl.load({pointer}, boundary_check=(0, 1), padding_option='zero'){turned}"
        else:
            pointers = f"{name}_at" if operand.style == "carried" else self.pointers(operand, "step")
            mask = f", mask=rk[{'None, :' if is_a else ':, None'}] < K - step * {r.k}, other={operand.other}.0"
            value = f"tl.load({pointers}{mask * bool(r.ragged)})"
        self.add(f"{name}_tile = {'-' * bool(operand.transform)}{value}")

    def multiply(self):
        r, typed = self.r, f"out_dtype={self.sum}"
        if r.body == "attention":  # a softmax's dependences, in exact arithmetic
            self.add(
                f"scores = tl.dot(q, b_tile.T, {typed})",
                "new_top = tl.maximum(top, tl.max(scores, 1))",
                f"weights = ((new_top[:, None] - scores).to(tl.int32) % 3).to(tl.float32).to({self.element})",
                f"acc = tl.dot(weights, v_tile, acc * tl.where(new_top > top, -1, 1)[:, None], {typed})",
                "top = new_top",
            )
        elif r.body == "scaled":
            self.add(
                f"acc += tl.dot(a_tile, b_tile, {typed}) * tl.load(side + step * 128 + rm).to({self.sum})[:, None]"
            )
        else:
            self.add(f"acc = tl.dot(a_tile, b_tile, acc, {typed})")
        if r.body == "two accumulators":
            self.add(f"second = tl.dot(a_tile, v_tile, second, {typed})")
        if r.extra == "tile sum":
            self.add(f"top += tl.sum(b_tile.to(tl.float32)).to({self.sum})")

    def side_effects(self):
        r = self.r
        lines = {
            "vector": f"acc += tl.load(side + step * 128 + rn).to({self.sum})[None, :]",
            "scalar": f"top += tl.load(side + step).to({self.sum})",
            "sum": f"top += tl.sum(tl.load(side + step * 128 + tl.arange(0, 256))).to({self.sum})",
            "store": "tl.store(log + step * ROWS + first + rm, tl.max(acc, 1).to(tl.float32))",
            "atomic": "tl.atomic_add(log + rn, tl.load(side + step * 128 + rn))",
        }
        if r.extra in lines:
            self.add(lines[r.extra])
        if r.guard == "store":
            self.add(
                "if step % 2 == 1:",
                "    tl.store(log + (step + 12) * ROWS + first + rm, tl.min(acc, 1).to(tl.float32))",
            )
        if r.aliasing == "overwrites read":
            self.overwrite_a("step")
        elif r.aliasing == "feeds next trip":
            self.overwrite_a("tl.minimum(step + 1, trips - 1)")

    def overwrite_a(self, step):
        """Stores through the other argument that points at A."""
        value = f"((tl.max(acc, 1).to(tl.int32)[:, None] + rk[None, :]) % 3).to(tl.float32).to({self.element})"
        pointers = self.pointers(self.r.a, step, base="a_again")
        self.add("tl.debug_barrier()", f"tl.store({pointers}, {value})", "tl.debug_barrier()")

    def epilogue(self):
        r, at = self.r, f"out + (first + rm)[:, None] * {self.r.n} + rn[None, :]"
        self.add(
            {
                "transposed": "tl.store(out + rn[:, None] * ROWS + (first + rm)[None, :], acc.T)",
                "descriptor": f"tl.make_tensor_descriptor(out, [ROWS, {r.n}], [{r.n}, 1], [{r.m}, {r.n}]).store([first, 0], acc.to(tl.float32))",
                "accumulate": f"tl.store({at}, tl.load({at}) + acc)",
                "centred": f"tl.store({at}, acc - tl.max(acc, 0)[None, :])",
            }.get(r.epilogue, f"tl.store({at}, acc)")
        )
        if r.aliasing == "earlier tile feeds later":
            self.add(f"first = (tl.program_id(0) * tiles + tl.minimum(turn + 1, tiles - 1)) * {r.m}")
        if r.aliasing in ("output is input", "earlier tile feeds later"):
            self.overwrite_a("0")


class Generated:
    def __init__(self, seed):
        self.seed, self.recipe = seed, make_recipe(seed)
        self.source = _Writer(self.recipe).source()
        # Triton reads a kernel's text through `inspect`, which looks in this cache first.
        name, text = f"generated_{seed}.py", "@triton.jit\n" + self.source
        linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
        scope = {"triton": triton, "tl": tl, "__name__": __name__}
        exec(compile(text, name, "exec"), scope)
        self.kernel = scope["generated"]
        self.tiles = 3 if self.recipe.nesting in ("tiles", "flattened", "while") else 1

    def __str__(self):
        return f"seed {self.seed}: {self.recipe}\n{self.source}"

    def arrays(self):
        """Fresh inputs and outputs. A and B end where their data does, so a read too far ahead is out of bounds."""
        r, dice = self.recipe, np.random.default_rng(self.seed)
        rows, length = r.programs * self.tiles * r.m, max(r.trips, 1) * r.k - r.ragged

        def matrix(operand, across, salt):
            return integers((across, length) if operand.k_major else (length, across), r.dtype, [self.seed, salt])

        return {
            "a": matrix(r.a, rows, 0),
            "b": matrix(r.b, r.n, 1),
            "v": matrix(r.b, r.n, 2),
            "out": np.ones((rows, r.n), np.float16 if r.epilogue == "narrow" else np.float32),
            "log": np.zeros((24, rows), np.float32),
            "side": integers(128 * (r.trips + 1), "fp32", [self.seed, 3]),
            "order": dice.permutation(rows).astype(np.int32),
            "counts": np.append(r.trips, dice.integers(0, r.trips + 1, 2)).astype(np.int32),
        }

    def launch(self, tensors, describe, **options):
        """`describe(tensor, block)` makes a host descriptor."""
        r, t = self.recipe, dict(tensors)
        for name, operand in (("a", r.a), ("b", r.b), ("v", r.b)):
            if operand.style == "host descriptor":
                t[name] = describe(t[name], [operand.width, r.k] if operand.k_major else [r.k, operand.width])
        buffers = (t["a"], t["b"], t["v"], tensors["a"], t["out"], t["log"], t["side"], t["order"], t["counts"])
        sizes = (r.trips, self.tiles, max(r.trips, 1) * r.k - r.ragged, r.programs * self.tiles * r.m)
        options = {"num_warps": r.warps, "num_stages": r.stages, **options}
        return self.kernel[(r.programs,)](*buffers, *sizes, **options)

    @property
    def stock_options(self):
        """Stock's pipeliner moves loads across stores, so where that shows, the reference is the unpipelined loop."""
        return {"warpweave": False, **({"num_stages": 1} if self.recipe.aliasing == "feeds next trip" else {})}
