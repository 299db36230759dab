"""Writes a loop kernel, and makes its inputs, from a recipe.

All values are small whole numbers, so every correct schedule gives exactly the same result, on a GPU too.
"""

import math
from types import SimpleNamespace

import numpy as np

from support.generator.sources import kernel_of
from support.harness import integers

_TRITON_TYPES = {"fp16": "float16", "bf16": "bfloat16", "tf32": "float32", "fp8": "float8e4nv", "int8": "int8"}
_BUFFERS = "a, b, v, a_again, queries, out, log, side, order, counts, flags, wide"
_WIDE = ("64-bit", "widened")
_MOST_TILES = 3
_MOST_TRIPS = 20
_WHILE_TESTS = {
    "while": "turn < tiles",
    "uncounted while": "turn != tiles",
    "while on memory": "tl.load(counts + program * tiles + turn) + tiles * 32 > turn * 32 + 31",
}


def _listed(*items):
    return f"[{', '.join(map(str, items))}]"


class _Writer:
    """Program p does the tiles from `p * tiles` on; A has `m` rows for each."""

    def __init__(self, r):
        self.r = r
        self.lines, self.depth = [], 0
        self.element = f"tl.{_TRITON_TYPES[r.dtype]}"
        self.sum = "tl.int32" if r.dtype == "int8" else "tl.float32"
        self.a = SimpleNamespace(**vars(r.a), name="a", width=r.m, rows="ROWS")
        # V is a second matrix of B's kind.
        b, v = (SimpleNamespace(**vars(r.b), name=name, width=r.n, rows=r.n) for name in "bv")
        self.streams = {"attention": [b, v], "two accumulators": [self.a, b, v]}.get(r.body, [self.a, b])

    def add(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    def open(self, line):
        self.add(line)
        self.depth += 1

    def narrow(self, value):
        """Any whole numbers, as operands of a dot."""
        return f"(({value}).to(tl.int32) % 3).to(tl.float32).to({self.element})"

    def dot(self, *operands):
        return f"tl.dot({', '.join(operands)}, out_dtype={self.sum})"

    def source(self):
        r = self.r
        one = "one: tl.int64" if r.indices == "annotated stride" else "one"
        self.open(f"def generated({_BUFFERS}, trips, tiles, K, ROWS, {one}, HINT: tl.constexpr):")
        self.add(f"rm = tl.arange(0, {r.m})", f"rn = tl.arange(0, {r.n})", f"rk = tl.arange(0, {r.k})")
        self.add("program = tl.program_id(0)" + " + tl.program_id(1) * tl.num_programs(0)" * (len(r.grid) > 1))
        for operand in self.streams:
            if operand.style == "kernel descriptor":
                shape, strides, block = self.geometry(operand)
                self.add(f"{operand.name} = tl.make_tensor_descriptor({operand.name}, {shape}, {strides}, {block})")
        if r.nesting == "early return":
            self.add("if program == 1:", "    return")
        if r.nesting == "running sum":
            self.add(f"acc = tl.zeros(({r.m}, {r.n}), {self.sum})")
        if r.nesting in ("tiles", "flattened", "running sum"):
            self.open(f"for turn in tl.range(tiles, flatten={r.nesting == 'flattened'}):")
        else:
            self.add("turn = 0")
        if r.nesting in _WHILE_TESTS:
            self.open(f"while {_WHILE_TESTS[r.nesting]}:")
        self.tile()
        if r.nesting in _WHILE_TESTS:
            self.add("turn += 1")
        self.depth = 1
        self.wait()
        return "\n".join(self.lines) + "\n"

    def stored(self, operand, across, along):
        return [across, along] if operand.k_major else [along, across]

    def geometry(self, operand):
        shape = self.stored(operand, operand.rows, "K")
        return _listed(*shape), _listed(shape[1], 1), _listed(*self.stored(operand, operand.width, self.r.k))

    def axes(self, operand):
        """A's tiles are `width` by k; the others' k by `width`."""
        return ("[:, None]", "[None, :]") if operand is self.a else ("[None, :]", "[:, None]")

    def along(self, operand, step):
        start = f"tl.cast({step}, tl.int64)" if self.r.indices == "64-bit" else step
        return f"({start} * {self.r.k} + rk){'.to(tl.int64)' * (self.r.indices == 'widened')}{self.axes(operand)[1]}"

    def pointers(self, operand, step, base=None):
        across = "first + rm" if operand is self.a else "rn"
        if operand.style == "gathered":
            index = f"tl.load(order + {across})" if operand is self.a else f"(rn + tl.load(order + {step}))"
            across = f"{index} % {operand.rows}"
        across = f"({across}){'.to(tl.int64)' * (self.r.indices in _WIDE)}{self.axes(operand)[0]}"
        along, unit = self.along(operand, step), " * one" * ("stride" in self.r.indices)
        offsets = f"{across} * K + {along}" if operand.k_major else f"{along} * {operand.rows} + {across}"
        offsets += unit
        return f"{base or operand.name} + ({offsets})"

    def tile(self):
        r = self.r
        self.add(f"first = (program * tiles + turn) * {r.m}")
        if r.extra == "reduced start":
            self.add("first += tl.min(tl.load(order + rm)) // ROWS")
        if r.extra == "store first":
            self.add("tl.store(log + first + rm, rm + turn)")
        self.add(f"second = tl.zeros(({r.m}, {r.n}), {self.sum})", f"top = tl.zeros(({r.m},), {self.sum})")
        if r.nesting != "running sum":
            self.add("acc = second")
        self.query()
        self.add(f"square = {self.narrow('rn[:, None] - 2 * rn[None, :]')}")
        if r.extra == "dot before":
            self.add(f"acc = {self.dot('q', 'square', 'acc')}")
        count = {
            "constant": r.trips,
            "loaded": "tl.load(counts + program * tiles + turn)",
            "reduced": "tl.max(tl.load(counts + (program * tiles + turn) * (rk % 2)) * (rk % 2))",
            "by program": "trips - program - turn",
            "64-bit": "(trips + program * 0).to(tl.int64)",
        }
        self.add(f"count = {count.get(r.bounds, 'trips')}")
        if r.nesting == "under if":
            self.open("if program != 1:")
        ranges = {
            "two loops": [("0", "count // 2"), ("count // 2", "count")],
            "first peeled": [("1", "count")],
            "last peeled": [("0", "count - 1")],
        }
        if r.nesting == "first peeled":
            self.lone_turn("0")
        for low, high in ranges.get(r.nesting, [("0", "count")]):
            self.loop(low if r.bounds != "by program" else f"max({low}, 0)", high)
        if r.nesting == "last peeled":
            self.lone_turn("max(count - 1, 0).to(tl.int32)" if r.bounds != "constant" else r.trips - 1)
        self.depth -= r.nesting == "under if"
        if r.extra == "dot after":
            self.add(f"acc = {self.dot('q', 'square', 'acc')}")
        if r.extra == "narrow dots":
            self.narrow_dots()
        self.add("acc += top[:, None]" + " - second" * (r.body == "two accumulators"))
        self.epilogue()

    def narrow_dots(self):
        """Dots with 32 columns that share operands, in straight-line code."""
        self.add(
            "t, d, c = tl.arange(0, 64), tl.arange(0, 128), tl.arange(0, 32)",
            "w0 = tl.load(wide + t[:, None] * 128 + d[None, :])",
            "w1 = tl.load(wide + (64 + t)[:, None] * 128 + d[None, :])",
            "w2 = tl.load(wide + (128 + c)[:, None] * 128 + d[None, :])",
            "w3 = tl.load(wide + (160 + c)[:, None] * 128 + d[None, :])",
            "pairs, left, right = tl.dot(w0, w1.T), tl.dot(w0, w2.T), tl.dot(w1, w3.T)",
            f"pairs = tl.where(t[:, None] >= t[None, :], pairs, 0.0).to({self.element})",
            "left += tl.dot(pairs, tl.load(wide + (192 + t)[:, None] * 128 + c[None, :]))",
            "strips = log + (41 * ROWS + (program * tiles + turn) * 4096) + t[:, None] * 64 + c[None, :]",
            "tl.store(strips, left)",
            "tl.store(strips + 32, right)",
        )

    def wait(self):
        programs = "tl.num_programs(0) * tl.num_programs(1)"
        meeting = [
            "tl.debug_barrier()",
            "tl.atomic_add(flags, 1)",
            f"while tl.atomic_add(flags, 0) < {programs}:",
            "    pass",
            # The next program's first row.
            f"theirs = tl.load(out + (program + 1) % ({programs}) * tiles * {self.r.m * self.r.n} + rn)",
            f"tl.store(flags + 16 + program * {self.r.n} + rn, theirs.to(tl.int32))",
        ]
        locked = [
            "while tl.atomic_cas(flags, 0, 1) != 0:",
            "    pass",
            "tl.store(flags + 16 + rn, tl.load(flags + 16 + rn) + program + rn)",
            "tl.debug_barrier()",
            "tl.atomic_xchg(flags, 0)",
        ]
        self.add(*{"": [], "lock": locked}.get(self.r.waits, meeting))

    def query(self):
        r = self.r
        if r.body not in ("attention", "backward") and r.extra not in ("dot before", "dot after"):
            return
        value = {
            "computed": self.narrow("first + rm[:, None] * 7 - rn[None, :] * 5"),
            "loaded": f"tl.load(queries + (first + rm)[:, None] * {r.n} + rn[None, :])",
            "descriptor": f"{self.tiles_of('queries')}.load([first, 0])",
        }
        self.add(f"q = {value[r.query]}")

    def tiles_of(self, name):
        r = self.r
        return f"tl.make_tensor_descriptor({name}, [ROWS, {r.n}], [{r.n}, 1], [{r.m}, {r.n}])"

    def start_at(self, low):
        r = self.r
        for operand in self.streams:
            if operand.style == "carried":
                self.add(f"{operand.name}_at = {self.pointers(operand, f'({low})')}")
        if r.body == "late":
            self.add(f"b_last = tl.zeros(({r.k}, {r.n}), tl.float32).to({self.element})")

    def lone_turn(self, step):
        self.add(f"step = {step}")
        self.start_at("step")
        for operand in self.streams:
            self.load(operand)
        self.multiply()

    def loop(self, low, high):
        r = self.r
        self.start_at(low)
        bounds, step = {
            "strided": (f"({low}) * {r.k}, ({high}) * {r.k}, {r.k}", f"counter // {r.k}"),
            "downwards": (f"{high} - ({low}), 0, -1", f"{high} - counter"),
            "64-bit": (f"{low}, {high}", "counter.to(tl.int32)"),
        }.get(r.bounds, (f"{low}, {high}", "counter"))
        if r.bounds == "while":
            self.add(f"counter = {low}")
            self.open(f"while counter < {high}:")
        else:
            self.open(f"for counter in tl.range({bounds}{', ' * bool(r.hint)}{r.hint}):")
        self.add(f"step = {step}")
        depth = self.depth
        if r.guard == "reset":
            self.add("if step == 2:", "    acc = tl.zeros_like(acc)")
        if r.guard == "loads and dot":
            self.open("if tl.load(order + step) % 3 != 0:")
        for operand in self.streams:
            self.load(operand)
        if r.guard in ("dot", "either dot"):
            self.open("if step % 3 != 1:")
        self.multiply()
        self.depth = depth
        if r.guard == "either dot":
            self.open("else:")
            self.add("acc = -acc")
            self.multiply()
            self.depth = depth
        self.side_effects()
        for operand in self.streams:
            if operand.style == "carried":
                self.add(f"{operand.name}_at += {r.k}" + f" * {operand.rows}" * (not operand.k_major))
        if r.bounds == "while":
            self.add("counter += 1")
        self.depth -= 1

    def load(self, operand):
        r, name, (across, along) = self.r, operand.name, self.axes(operand)
        corner = _listed(*self.stored(operand, "first" if operand is self.a else 0, f"step * {r.k}"))
        turned = ".T" * ((operand is self.a) != operand.k_major)
        if "descriptor" in operand.style:
            value = f"{name}.load({corner}){turned}"
        elif operand.style == "block pointer":
            shape, strides, block = self.geometry(operand)
            pointer = f"tl.make_block_ptr({name}, {shape}, {strides}, {corner}, {block}, (1, 0))"
            value = f"tl.load({pointer}, boundary_check=(0, 1), padding_option='zero'){turned}"
        else:
            pointers = f"{name}_at" if operand.style == "carried" else self.pointers(operand, "step")
            inside = f"{self.along(operand, 'step')} < K" if r.indices in _WIDE else f"rk{along} < K - step * {r.k}"
            masks = [f"({inside})"] * bool(r.ragged)
            masks += [f"(tl.arange(0, {operand.width}){across} < {operand.width - 16})"] * (operand.mask == "across")
            masks += ["(step % 4 != 2)"] * (operand.mask == "whole steps")
            value = f"tl.load({pointers}" + f", {' & '.join(masks)}, {operand.other}.0" * bool(masks) + ")"
        self.add(f"{name}_tile = {'-' * operand.negated}{value}")

    def multiply(self):
        r, dot = self.r, self.dot
        product, accumulate = dot("a_tile", "b_tile"), f"acc = {dot('a_tile', 'b_tile', 'acc')}"
        lines = {
            "one dot": [accumulate],
            "added": [f"acc = {product} - acc"],
            "two accumulators": [accumulate, f"second = {dot('a_tile', 'v_tile', 'second')}"],
            "scaled": [f"acc += {product} * tl.load(side + step * 128 + rm).to({self.sum})[:, None]"],
            "chained": [f"acc = {dot(self.narrow(product), 'square', 'acc')}"],
            # A tile that is used a turn after its load.
            "late": [f"acc = {dot('a_tile', 'b_last', 'acc')}", "b_last = b_tile"],
            # A dot's result as a right operand, and tiles that two dots share.
            "backward": [
                f"grads = {self.narrow(dot('a_tile.T', 'q'))}",
                accumulate,
                f"acc = {dot('a_tile', 'grads', 'acc')}",
            ],
            # A softmax's dependences, in exact arithmetic.
            "attention": [
                f"scores = {dot('q', 'b_tile.T')}",
                "new_top = tl.maximum(top, tl.max(scores, 1))",
                f"weights = {self.narrow('new_top[:, None] - scores')}",
                f"acc = {dot('weights', 'v_tile', 'acc * tl.where(new_top > top, -1, 1)[:, None]')}",
                "top = new_top",
            ],
        }
        self.add(*lines[r.body])
        if r.extra == "tile sum":
            self.add(f"top += tl.sum(b_tile.to(tl.float32)).to({self.sum})")

    def side_effects(self):
        r, logged = self.r, "tl.store(log + ({}) * ROWS + first + rm, tl.max(acc, 1).to(tl.float32))"
        lines = {
            "vector": [f"acc += tl.load(side + step * 128 + rn).to({self.sum})[None, :]"],
            "row": [f"acc += tl.load(side + step * 128 + rn[None, :], rn[None, :] < {r.n - 8}, 1.0).to({self.sum})"],
            "column": [f"acc -= tl.load(side + step * 128 + rm[:, None] // 2).to({self.sum})"],
            "scattered tile": [
                f"acc += tl.load(queries + rm[:, None] * 3 + rn[None, :] * 5 + step).to(tl.float32).to({self.sum})"
            ],
            "scalar": [f"top += tl.load(side + step).to({self.sum})"],
            "sum": [f"top += tl.sum(tl.load(side + step * 128 + tl.arange(0, 256))).to({self.sum})"],
            "store": [logged.format("step")],
            "atomic": ["tl.atomic_add(log + rn, tl.load(side + step * 128 + rn))"],
            "inner loop": [
                "for inner in range(step % 3):",
                f"    top += tl.load(side + inner * 64 + rm).to({self.sum})",
            ],
        }
        self.add(*lines.get(r.extra, ()))
        if r.guard == "store":
            self.add("if step % 2 == 1:", "    " + logged.format(f"step + {_MOST_TRIPS}"))
        if r.aliasing == "overwrites read":
            self.overwrite_a("step")
        elif r.aliasing == "feeds next trip":
            self.overwrite_a("tl.minimum(step + 1, trips - 1)")
        elif r.aliasing == "recurrence":  # With no barrier: in stock, each thread reloads what it stored.
            following = f"{self.pointers(self.a, 'step')} + {r.k}" + " * ROWS" * (not r.a.k_major)
            now = f"tl.load({self.pointers(self.a, 'step')})"
            self.add(f"tl.store({following}, {self.narrow(f'{now}.to(tl.float32) + 1')}, step + 1 < trips)")

    def store_between_barriers(self, pointers, value):
        self.add("tl.debug_barrier()", f"tl.store({pointers}, {value})", "tl.debug_barrier()")

    def overwrite_a(self, step):
        """Stores through the other argument that points at A."""
        value = self.narrow("tl.max(acc, 1)[:, None] + rk[None, :]")
        self.store_between_barriers(self.pointers(self.a, step, base="a_again"), value)

    def epilogue(self):
        r = self.r
        rows = f"out + (first + rm)[:, None] * {r.n}"
        at = f"{rows} + rn[None, :]" + " * one" * (r.indices == "annotated stride")
        store, by_descriptor = f"tl.store({at}, acc)", f"{self.tiles_of('out')}.store([first, 0], acc.to(tl.float32))"
        diagonal = f"tl.store({at}, 7.0, rm[:, None] % {r.n} == rn[None, :])"
        mirrored = f"tl.load(out + (first + {r.m - 1} - rm)[:, None] * {r.n} + rn[None, :])"
        aside = f"tl.store(log + 41 * ROWS + 4096 * ROWS // {r.m} + (first + rm)[:, None] * {r.n} + rn[None, :], {{}})"
        lines = {
            "transposed": ["tl.store(out + rn[:, None] * ROWS + (first + rm)[None, :], acc.T)"],
            "descriptor": [by_descriptor],
            "accumulate": [f"tl.store({at}, tl.load({at}) + acc)"],
            "centred": [f"tl.store({at}, acc - tl.max(acc, 0)[None, :])"],
            # Stock orders these by giving both accesses to one thread, or by a layout conversion's barrier.
            "overwritten": [store, diagonal],
            "added to": [store, f"tl.atomic_add({at}, 1.0, sem='relaxed')"],
            "read back": [store, aside.format(f"tl.load({at}) + 1")],
            "swapped": [aside.format(mirrored), store],
            "row sums first": [f"tl.store(out + (first + {r.m - 1} - rm) * {r.n}, tl.sum(acc, 1))", store],
            "descriptor over": [diagonal, by_descriptor],
            "over descriptor": [by_descriptor, diagonal],
        }
        self.add(*lines.get(r.epilogue, [store]))
        following = "program * tiles + tl.minimum(turn + 1, tiles - 1)"
        if r.aliasing == "sets next count":
            self.store_between_barriers(f"counts + {following}", "tl.max(tl.abs(acc)).to(tl.int32) % (trips + 1)")
        if r.aliasing == "earlier tile feeds later":
            self.add(f"first = ({following}) * {r.m}")
        if r.aliasing in ("output is input", "earlier tile feeds later"):
            self.overwrite_a("0")


class Generated:
    def __init__(self, recipe):
        self.recipe, self.source = recipe, _Writer(recipe).source()
        unknown = ["trips", *["one"] * (recipe.indices != "annotated stride")]
        self.kernel = kernel_of(self.source, do_not_specialize=unknown)
        self._tiles = _MOST_TILES if recipe.nesting in ("tiles", "flattened", "running sum", *_WHILE_TESTS) else 1
        self._rows = math.prod(recipe.grid) * self._tiles * recipe.m
        self._length = max(recipe.trips, 1) * recipe.k - recipe.ragged

    def arrays(self):
        """Fresh inputs and outputs. A and B end where their data does, so a read too far ahead is out of bounds."""
        r, rows, dice = self.recipe, self._rows, np.random.default_rng(0)

        def matrix(operand, across, seed):
            return integers((across, self._length) if operand.k_major else (self._length, across), r.dtype, seed)

        return {
            "a": matrix(r.a, rows, 0),
            "b": matrix(r.b, r.n, 1),
            "v": matrix(r.b, r.n, 2),
            "queries": integers((rows, r.n), r.dtype, 3),
            "out": integers((rows, r.n), "fp16" if r.epilogue == "narrow" else "fp32", 5),
            # Rows for each trip, then room for the narrow dots and for a copy of the output.
            "log": np.zeros((2 * _MOST_TRIPS + 1 + 4096 // r.m + r.n, rows), np.float32),
            "flags": np.zeros(16 + math.prod(r.grid) * r.n, np.int32),
            "wide": integers((256, 128), r.dtype, 6, most=1),
            "side": integers(128 * (r.trips + 1), "fp32", 4),
            "order": dice.permutation(rows).astype(np.int32),
            "counts": np.append(r.trips, dice.integers(0, r.trips + 1, rows // r.m)).astype(np.int32),
        }

    def launch(self, tensors, describe, trips=None, grid=None, **options):
        """`describe(tensor, block)` makes a host descriptor. Stock gets no `warp_specialize`, as it aborts on many."""
        r, t = self.recipe, dict(tensors)
        for name, operand, width in (("a", r.a, r.m), ("b", r.b, r.n), ("v", r.b, r.n)):
            if operand.style == "host descriptor":
                t[name] = describe(t[name], [width, r.k] if operand.k_major else [r.k, width])
        buffers = (t["a"], t["b"], t["v"], tensors["a"], t["queries"], t["out"], t["log"], t["side"], t["order"])
        sizes = (r.trips if trips is None else trips, self._tiles, self._length, self._rows, 1)
        options = {"num_warps": r.warps, "num_stages": r.stages, **options}
        if r.waits == "cooperative":
            options["launch_cooperative_grid"] = True
        hint = options.pop("hint", options["warpweave"])
        return self.kernel[grid or r.grid](*buffers, t["counts"], t["flags"], t["wide"], *sizes, hint, **options)
