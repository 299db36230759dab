"""Runs conversions between random layouts of one wave, with the passes off and on, and counts the wrong ones."""

import argparse
import collections
import random
import sys
from typing import Any, NamedTuple

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource

import warpweave
from support.amd.llvm import Wave

TARGETS = {
    "gfx942": GPUTarget("hip", "gfx942", 64),
    "gfx950": GPUTarget("hip", "gfx950", 64),
    "gfx1250": GPUTarget("hip", "gfx1250", 32),
    "sm_90": GPUTarget("cuda", 90, 32),
}


@gluon.jit
def convert(source, target, FROM: gl.constexpr, TO: gl.constexpr):
    x = gl.load(source + gl.arange(0, FROM.shape[0], layout=FROM))
    gl.store(target + gl.arange(0, FROM.shape[0], layout=TO), gl.convert_layout(x, TO))


class Conversion(NamedTuple):
    """Each layout is a list of bases, the lanes' last. A basis of 0 tells copies apart."""

    target: str
    dtype: str
    before: list[int]
    after: list[int]

    def compile(self, passes: Any) -> Any:
        target = TARGETS[self.target]
        lanes, size = target.warp_size.bit_length() - 1, 2 * max(self.before)
        layouts = {
            name: gl.DistributedLinearLayout(
                [[b] for b in bases[:-lanes]], [[b] for b in bases[-lanes:]], [], [], [size]
            )
            for name, bases in (("FROM", self.before), ("TO", self.after))
        }
        signature = dict.fromkeys(("source", "target"), f"*{self.dtype}") | dict.fromkeys(layouts, "constexpr")
        source = GluonASTSource(convert, signature, layouts, {(at,): [["tt.divisibility", 16]] for at in (0, 1)})
        return triton.compile(source, target, {"num_warps": 1, "warpweave": passes})

    def is_kept_by(self, compiled: Any) -> bool:
        source = np.random.default_rng(0).integers(0, 256, (2 * max(self.before), 1 + ("16" in self.dtype)), np.uint8)
        target = np.zeros_like(source)
        Wave(TARGETS[self.target].warp_size, source, target).run(compiled.asm["llir"])
        return bool(np.array_equal(source, target))


def random_conversion(seed: int) -> Conversion:
    """Trades one register bit with a lane bit, and mostly moves the low register bits too."""
    dice = random.Random(seed)
    target = list(TARGETS)[seed % len(TARGETS)]
    lane_bits, register_bits = TARGETS[target].warp_size.bit_length() - 1, dice.randint(2, 5)
    registers = [1 << bit for bit in range(register_bits)]
    lanes = [1 << register_bits + bit for bit in range(lane_bits)]
    before = registers + lanes
    if dice.random() < 0.3:
        dice.shuffle(registers)
    elif dice.random() < 0.8:
        registers[:2] = registers[1::-1]
    for _ in range(dice.choice([0, 0, 0, 1, 3])):
        first, second = dice.sample(range(lane_bits), 2)
        lanes[first], lanes[second] = lanes[second], lanes[first]
    register, lane = dice.randrange(register_bits), dice.choice([-1, -2, dice.randrange(lane_bits)])
    if dice.random() < 0.25:  # The lanes get copies, and each thread more registers.
        registers.insert(dice.randint(0, register_bits), lanes[lane])
        lanes[lane] = 0
    else:
        registers[register], lanes[lane] = lanes[lane], registers[register]
    if dice.random() < 0.1:
        registers.insert(dice.randrange(register_bits), 0)
    layouts = dice.sample([before, registers + lanes], 2)
    return Conversion(target, dice.choice(["i8", "i8", "fp8e5", "fp8e5", "fp16"]), *layouts)


def verdict(conversion: Conversion) -> str:
    stock, ours = conversion.compile(False), conversion.compile(True)
    is_split = any(decision.pass_name == "split-byte-shuffles" for decision in warpweave.report(ours))
    if not conversion.is_kept_by(ours):
        return "WRONG"
    if not conversion.is_kept_by(stock):
        return "cured"
    return "NEEDLESSLY SPLIT" if is_split else "right"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    args = parser.parse_args()
    warpweave.enable(strict=True)
    tally: collections.Counter[str] = collections.Counter()
    for conversion in map(random_conversion, range(args.first, args.first + args.count)):
        found = verdict(conversion)
        tally[f"{conversion.target} {found}"] += 1
        if found.isupper():
            print(found, conversion, flush=True)
    print(dict(sorted(tally.items())))
    return int(any(name.split()[1].isupper() for name in tally))


if __name__ == "__main__":
    sys.exit(main())
