"""The one place in Python for what differs between Triton versions."""

from __future__ import annotations

import functools
import os
import re

TESTED = ("3.6.0", "3.7.0", "3.7.1", "3.8.0", "3.9.0")


def triton_version() -> str:
    import triton

    return str(triton.__version__)


def triton_minor() -> int:
    """The 6 of Triton 3.6.0."""
    return int(triton_version().split(".")[1])


def _release(version: str) -> tuple[int, ...]:
    """The (3, 9, 0) of 3.9.0rc1 or 3.9.0+git1a2b3c4."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def is_supported() -> bool:
    """Whether this Triton has the minor version of a tested release. The self-test decides on all but those."""
    return _release(triton_version())[:2] in {_release(version)[:2] for version in TESTED}


def is_tested() -> bool:
    """Whether this Triton has the number of a tested release, whatever commit it was built from."""
    return triton_version().partition("+")[0] in TESTED


def is_tested_build() -> bool:
    """Whether this Triton is a tested release itself, or what `warpweave wheel` makes of one."""
    import triton

    return triton_version() in TESTED and _is_installed_as(triton_version(), str(triton.__file__))


@functools.cache
def _is_installed_as(version: str, init_file: str) -> bool:
    """`__version__` is text in Triton's source, so a nightly's `+git1a2b3c4` may be in the name of its wheel alone."""
    try:
        names = os.listdir(os.path.dirname(os.path.dirname(init_file)))
    except OSError:
        return False
    return any(name.startswith((f"triton-{version}.dist-info", f"triton-{version}+warpweave.")) for name in names)


def membar_pass() -> str | None:
    """The constructor of NVIDIA's Membar pass. Before 3.9 there is none: Membar runs inside `add_to_llvmir`."""
    return "add_membar" if triton_minor() >= 9 else None


def pass_after_membar() -> str:
    """NVIDIA's first pass that finds all the barriers in the IR that it will ever hold as ops."""
    return "add_tmem_wait_insertion" if triton_minor() >= 9 else "add_to_llvmir"


def ptxas_serialises_unguarded_loops() -> bool:
    """Whether this Triton's code needs `settle-dots`."""
    return triton_minor() == 6


def guards_register_operands() -> bool:
    """Before 3.8, the PTX itself overwrites a wgmma's left operand too soon, so that no `ptxas` is safe.

    A nightly of 3.8 may be older than the guard, and then has its machine code checked.
    """
    return triton_minor() > 8 or (triton_minor() == 8 and is_tested_build())


def fences_async_copies() -> bool:
    """Whether Triton puts a proxy fence between the wait for `cp.async` and a wgmma.

    The self-test fails on a build for which this is wrongly true. Where it is false, nothing counts on the fence.
    """
    return _release(triton_version()) >= (3, 7, 1)


def hoists_mbarriers() -> bool:
    """Whether NVIDIA's TTGIR stage has `add_hoist_mbarrier_lifecycle`."""
    return triton_minor() >= 9


def has_local_gather() -> bool:
    """Whether Triton has `ttg.local_gather` and `ttg.local_scatter`."""
    return triton_minor() >= 7


def has_integer_tcgen05_dots() -> bool:
    return triton_minor() >= 8


def tensor_memory_slices_keep_their_layout() -> bool:
    """Before 3.8, the layout of a `ttng.tmem_subslice` has the slice's own width."""
    return triton_minor() >= 8


def amd_allocation_arguments(arch: str) -> tuple[str, ...]:
    """What AMD's `add_allocate_shared_memory` takes after the pass manager."""
    return (arch,) if triton_minor() >= 8 else ()


def misplaces_shuffled_bytes() -> bool:
    """Whether this Triton needs `split-byte-shuffles`."""
    return triton_minor() < 8
