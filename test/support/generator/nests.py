"""Compares generated loop nests with `flatten=True` and the passes on against the same nests without the hint."""

import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import warpweave
from support.generator import seeds
from support.generator.sources import kernel_of
from support.harness import launches

_SHORT = [(0, 3, 1), (1, 4, 1), (2, 9, 3), (-3, 2, 2), (4, 4, 1), (5, 3, 1), (7, -2, 2), (4, 1, -1), (0, 0, 0)]
# Their differences, or the product of two of them, do not fit in a signed word.
_EXTREME = [(-(2**30), 2**30 + 5, 2**29), (2**31 - 9, -(2**31) + 9, 1), (0, -(2**31) + 1, 1)]
_VARIABLES = ("x", "y", "z")


def _statement(dice: random.Random, names: list[str], stores: bool) -> list[str]:
    target, first, second = dice.choice(_VARIABLES), dice.choice(names), dice.choice(names)
    return dice.choice(
        [
            [f"{target} = {target} * 3 + {first}"],
            [f"{target} = {first} - {second} * 5"],
            [f"{target} = {first}"],
            [f"{target} = 7"],
            [f"x, y = y, {first}"],
            [f"{target} += tl.load(data + ({first} & 7))"],
            [f"if {first} & 1:", f"    tl.store(out + 4, {second} * 9)"],
            [f"{target} += tl.sum(tl.arange(0, 4) * {first})"],
            ["w = 0", f"while w < ({first} & 3):", "    w += 1", f"{target} += w"],
            *[[f"tl.store(out + 8 + (i & 7), {first} * 11 + {second})"]] * 2 * stores,
        ]
    )


def _range(dice: random.Random, name: str, extra: list[str]) -> str:
    lower, upper, step = (f"{name}_{part}" for part in ("lower", "upper", "step"))
    unsigned = ", ".join(f"tl.cast({bound}, tl.uint32)" for bound in (f"{lower} & 15", f"{upper} & 15", 2))
    plain = [f"{lower}, {upper}, {step}", f"{lower} & 7, {upper} & 7", "3", f"2, {upper} & 7, 2", unsigned]
    return dice.choice([*plain, plain[0], f"{upper} & 7, 1, -2", *extra])


def source_of(seed: int) -> str:
    dice = random.Random(seed)

    def statements(most: int, names: list[str], stores: bool = True) -> Iterator[str]:
        for _ in range(dice.randint(0, most)):
            yield from _statement(dice, [*_VARIABLES, *names], stores)

    def inner_loop() -> Iterator[str]:
        varying = ["i, i + 2", "i & 3, 2", "0, x & 3", "0, tl.load(data + (i & 7))", "0, tl.load(out + 8) & 3"]
        bounds = _range(dice, "inner", varying)
        if dice.random() < 0.3:
            lower, upper = dice.choice(
                [("i", "i + 2"), ("0", "(x & 3) + 1"), ("i & 1", "(i & 3) + 2"), ("0", "tl.load(data + (i & 7)) + 1")]
            )
            yield from [f"first, last = {lower}, {upper}", "tl.assume(last > first)"]
            bounds = "first, last"
        yield f"for counter in tl.range({bounds}, num_stages={dice.choice([None, None, 3])}):"
        body = ["j = tl.cast(counter, tl.int32)", *_statement(dice, [*_VARIABLES, "i", "j"], False)]
        yield from (f"    {line}" for line in [*body, *statements(2, ["i", "j"], False)])

    body = [
        "i = tl.cast(index, tl.int32)",
        *statements(3, ["i"]),
        *inner_loop(),
        *(inner_loop() if dice.random() < 0.1 else ()),
        *statements(3, ["i"]),
    ]
    lines = [
        "x, y, z = tl.load(data), tl.load(data + 1), 5",
        f"for index in tl.range({_range(dice, 'outer', [])}, flatten=FLATTEN):",
        *(f"    {line}" for line in body),
        *(f"tl.store(out + {at}, {name})" for at, name in enumerate(_VARIABLES)),
    ]
    bounds = ", ".join(f"{loop}_{part}" for loop in ("outer", "inner") for part in ("lower", "upper", "step"))
    return f"def nest(data, out, {bounds}, FLATTEN: tl.constexpr):\n" + "".join(f"    {line}\n" for line in lines)


def depth_of_loops(compiled: Any) -> int:
    """How deeply the kernel's `for` loops are nested."""
    around: list[bool] = []
    deepest = 0
    for line in map(str.strip, compiled.asm["ttgir"].splitlines()):
        del around[len(around) - line.startswith("}") :]
        around += ["scf.for" in line] * line.endswith("{")
        deepest = max(deepest, sum(around))
    return deepest


def compare(seed: int, device: str = "sm_90", passes: bool = True) -> str:
    """What became of the hint: "flattened" or "nested". Raises if the nest's values change."""
    kernel, dice = kernel_of(source_of(seed), do_not_specialize=range(2, 8)), random.Random(seed)
    cases = [(*dice.choice(_SHORT[:4]), *bounds) for bounds in (*_SHORT, *_EXTREME)]
    cases += [(*bounds, *dice.choice(_SHORT[:4])) for bounds in (*_SHORT[4:], *_EXTREME)]
    with launches(device, max_steps=20_000):
        for bounds in cases:
            data, (want, got) = np.int32([3, 1, 0, 2, 5, 2, 1, 4]), np.full((2, 16), 2, np.int32)
            plain = kernel[(1,)](data, want, *bounds, False, num_warps=1, warpweave=False)
            hinted = kernel[(1,)](data, got, *bounds, True, num_warps=1, warpweave=passes)
            np.testing.assert_array_equal(got, want, f"bounds {bounds}")
    assert not any("Triton's passes fail" in decision.reason for decision in warpweave.report(hinted))
    return "flattened" if depth_of_loops(hinted) < depth_of_loops(plain) else "nested"


def main() -> int:
    parser = seeds.make_parser(__doc__)
    parser.add_argument("--target", default="sm_90")
    args = parser.parse_args()
    return seeds.run(args, lambda seed: [compare(seed, args.target)], source_of)


if __name__ == "__main__":
    sys.exit(main())
