"""A Gluon loop over a ring of LDS buffers, with every choice that decides whether its stages are safe."""

import dataclasses
import random

import numpy as np
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd import cdna4, gfx1250

import warpweave
from support.amd.harness import lanes_of
from support.harness import MINOR, integers, launches

SIDE = gl.constexpr(64)
_cdna_copies, _gfx1250_copies, _tdm = cdna4.async_copy, gfx1250.async_copy, gfx1250.tdm


@gluon.jit
def _offsets(LAYOUT: gl.constexpr):
    rows, columns = gl.arange(0, SIDE, gl.SliceLayout(1, LAYOUT)), gl.arange(0, SIDE, gl.SliceLayout(0, LAYOUT))
    return rows[:, None] * SIDE + columns[None, :]


@gluon.jit
def _fill(slot, x, tile, last, R: gl.constexpr, WRITER: gl.constexpr):
    tile = gl.minimum(tile, last)
    at = tile * SIDE * SIDE + _offsets(WRITER)
    if R.fill == "store":
        slot.store(gl.load(x + at))
    elif R.fill == "tdm":
        descriptor = _tdm.make_tensor_descriptor(x, [(last + 1) * SIDE, SIDE], [SIDE, 1], [SIDE, SIDE], slot.layout)
        _tdm.async_load(descriptor, [tile * SIDE, 0], slot)
    elif R.arch == "gfx1250":
        _gfx1250_copies.global_to_shared(slot, x + at)
        _gfx1250_copies.commit_group()
    else:
        _cdna_copies.buffer_load_to_shared(slot, x, at)
        _cdna_copies.commit_group()


@gluon.jit
def _wait(PENDING: gl.constexpr, R: gl.constexpr):
    if R.fill == "tdm":
        _tdm.async_wait(PENDING)
    elif R.fill == "copy":
        _cdna_copies.wait_group(PENDING)


@gluon.jit(do_not_specialize=["first", "trips"])
def ring(x, out, first, trips, R: gl.constexpr, WRITER: gl.constexpr, READER: gl.constexpr):
    """Tile `i + ahead` is written in stage `write` of turn i, and tile i is read in stage `read`."""
    buffers = gl.allocate_shared_memory(gl.int32, [R.slots, SIDE, SIDE], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
    start = first if R.index == "from an argument" else 0
    for tile in gl.static_range(gl.constexpr(R.ahead)):
        _fill(buffers.index((start + tile) % R.slots), x, tile, trips, R, WRITER)
    _wait(0, R)
    acc = gl.zeros([SIDE, SIDE], gl.int32, READER)
    head, tail = R.ahead % R.slots, 0
    step: gl.constexpr = 32 if R.index == "strided" else 1
    for k in range(start, start + trips * step, step):
        if R.index != "carried":
            head, tail = (k // step + R.ahead) % R.slots, k // step % R.slots
        for stage in gl.static_range(gl.constexpr(R.stages)):
            with warpweave.warp_pipeline_stage("step", priority=stage % 2):
                if stage == R.write:
                    _fill(buffers.index(head), x, (k - start) // step + R.ahead, trips, R, WRITER)
                if stage == R.read:
                    acc = acc * 3 + buffers.index(tail).load(READER)
            if stage == R.wait:
                _wait(R.pending, R)
        head, tail = head + 1 if head + 1 < R.slots else 0, tail + 1 if tail + 1 < R.slots else 0
    _wait(0, R)
    gl.store(out + _offsets(READER), acc + buffers.index((start + trips) % R.slots).load(READER))


@dataclasses.dataclass(frozen=True)
class Ring:
    arch: str = "gfx950"
    fill: str = "store"
    stages: int = 2
    slots: int = 2
    ahead: int = 1
    write: int = 0
    read: int = 0
    wait: int = 0  # the stage that a wait follows
    pending: int = 0
    index: str = "counter"
    readers: str = "any wave"

    @property
    def is_safe(self):
        """By the rule alone: an access is complete two stages before any that conflicts, unless fewer waves share."""
        complete = self.write
        if self.fill != "store":
            complete = self.wait + (self.pending + (self.wait < self.write)) * self.stages
        filled = self.read + self.ahead * self.stages - complete
        freed = self.write + (self.slots - self.ahead) * self.stages - self.read
        least = {"the writer": 0, "the writer's half": 1}.get(self.readers, 2) if self.fill == "store" else 2
        return min(filled, freed) >= least

    def run(self, trips, seed=0, **options):
        """Simulates the loop, checks its values, and returns the compiled kernel."""
        lanes = lanes_of(self.arch)
        width = 4 if self.arch != "gfx942" else 1
        across = min(lanes, 64 // width)
        writer = gl.BlockedLayout([1, width], [lanes // across, across], [8, 1], [1, 0])
        low = lanes // across
        shuffled = {"any wave": [4, 1, 2], "the writer's half": [2, 1, 4], "the writer": [1, 2, 4]}[self.readers]
        rows = [[1 << bit, 0] for bit in range(6) if not low <= 1 << bit < 8 * low]
        bases = [[0, 1 << bit] for bit in range(6)] + rows
        split = len(bases) - (lanes.bit_length() - 1)
        reader = gl.DistributedLinearLayout(
            bases[:split], bases[split:], [[low * n, 0] for n in shuffled], [], [64, 64]
        )
        x, out = integers((trips + 1, 64, 64), "int32", most=9), np.zeros((64, 64), np.int32)
        with launches(self.arch, seed=seed):
            compiled = ring[(1,)](x, out, 5, trips, self, writer, reader, num_warps=8, **{"warpweave": True, **options})
        powers = np.append(3 ** np.arange(trips)[::-1], 1)
        np.testing.assert_array_equal(out, np.tensordot(powers, x, 1))
        return compiled


def make_ring(seed):
    dice = random.Random(seed)
    arch = dice.choice(["gfx942", "gfx950", "gfx1250"])
    fills = {"gfx942": ["store"], "gfx950": ["store", "copy"], "gfx1250": ["store", *["copy", "tdm"] * (MINOR > 6)]}
    while True:
        stages, slots = dice.choice([2, 2, 3, 4, 4]), dice.randint(1, 4)
        write, read, wait = (dice.randrange(stages) for _ in range(3))
        ahead = dice.randint(1, slots)
        # Otherwise a tile is overwritten before it is read, in any order of the waves.
        if ahead < slots or write > read:
            break
    index = dice.choice(["counter", "carried", "strided", "from an argument"])
    readers = dice.choice(["any wave"] * 3 + ["the writer's half", "the writer"])
    return Ring(
        arch, dice.choice(fills[arch]), stages, slots, ahead, write, read, wait, dice.randrange(ahead), index, readers
    )
