"""The example kernels, at sizes small enough to simulate."""

import dataclasses

import numpy as np
from examples.kernels import VARIANTS

from support.harness import DTYPES, launches
from warpweave._simulator.driver import HostTensor

# Several tiles, a ragged edge, and more trips than any ring has slots.
_SIZES = {"m": 272, "n": 272, "k": 704, "batch": 1, "heads": 1, "length": 640, "rows": 128, "programs": 2}


def shrink(name, **limits):
    problem, limits = VARIANTS[name].problem, _SIZES | limits
    sizes = {field: min(size, vars(problem)[field]) for field, size in limits.items() if field in vars(problem)}
    if "unaligned" in name or "ragged" in name:
        sizes = {field: size - 3 * (field in ("m", "n", "k", "length")) for field, size in sizes.items()}
    return dataclasses.replace(problem, **sizes)


def _allocate(spec, random):
    dtype = np.dtype(DTYPES[spec.format])
    if spec.role == "out":
        values = np.zeros(spec.shape)
    elif dtype.kind == "i":
        values = random.integers(*spec.bounds, spec.shape)
    else:
        values = random.standard_normal(spec.shape) * spec.scale
    return values.astype(dtype, order="F" if spec.column_major else "C")


def allocate(problem):
    random = np.random.default_rng(0)
    return {key: _allocate(spec, random) for key, spec in problem.specs().items()}


def bind(name, problem, arrays, config=None):
    return problem.launch({key: HostTensor(array) for key, array in arrays.items()}, config or VARIANTS[name].config)


def run_example(name, device="sm_90", config=None, *, run=True, seed=0, sizes=None, **options):
    """The launch, and the arrays after it."""
    problem = shrink(name, **sizes or {})
    arrays = allocate(problem)
    with launches(device, run=run, seed=seed) as calls:
        bind(name, problem, arrays, config)(**options)
    return calls[0], arrays
