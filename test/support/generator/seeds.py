"""The command line of a comparison over a run of seeds."""

import argparse
import collections

import warpweave
from support.harness import without_code_generation


def make_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    return parser


def run(args, compare, show=lambda seed: ""):
    """`compare` gives a seed's verdicts, or raises; `show` what to print then. Returns the exit status."""
    warpweave.enable(strict=True)
    tally = collections.Counter()
    for seed in range(args.first, args.first + args.count):
        try:
            with without_code_generation():
                tally.update(compare(seed))
        except Exception as error:
            tally["FAILED"] += 1
            print(f"{seed}: {type(error).__name__}: {error}\n{show(seed)}".rstrip(), flush=True)
    print(dict(tally))
    return int("FAILED" in tally)
