"""What the simulator's and the GPU's tests of TLX share.

A case is a function of `run`, which launches a kernel on NumPy arrays and `Block`s, in place, and returns it compiled.
"""

import functools
import importlib
from typing import Any, NamedTuple

import numpy as np

CASES = {}


class Block(NamedTuple):
    """Stands for a descriptor that the host makes."""

    array: Any
    shape: tuple


def case(*variants):
    """Registers a function once, or once for each tuple of further arguments."""

    def register(function):
        for variant in variants or [()]:
            name = "-".join([function.__name__, *map(str, variant)])
            CASES[name] = functools.partial(lambda variant, run: function(run, *variant), variant)
            CASES[name].topic = function.__module__.rpartition(".")[2]
        return function

    return register


def _cases_of(*topics):
    for topic in topics:
        importlib.import_module(f"{__package__}.{topic}")
    return {name: run for name, run in CASES.items() if run.topic in topics}


def all_cases():
    """Those for sm_90."""
    return _cases_of("buffers", "copies", "dots", "tasks", "clusters")


def blackwell_cases():
    return _cases_of("tensor_memory", "pairs", "launch_control")


def integers(shape, dtype="float16", seed=0, most=3):
    """Small whole numbers, whose sums and products are exact in any order."""
    return np.random.default_rng(seed).integers(-most, most + 1, shape).astype(dtype)


def numbered(shape, dtype="float32"):
    """No two neighbours are equal, and none is zero."""
    return (np.arange(np.prod(shape)) % (127 if dtype == "int8" else 2039) + 1).reshape(shape).astype(dtype)


def same(found, expected):
    np.testing.assert_array_equal(found, expected)
