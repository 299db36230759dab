"""The one place in Python for what differs between Triton versions."""

from __future__ import annotations

TESTED = ("3.6.0", "3.7.0", "3.7.1", "3.8.0", "3.9.0")


def triton_version() -> str:
    import triton

    return str(triton.__version__)


def triton_minor() -> int:
    """The 6 of Triton 3.6.0."""
    return int(triton_version().split(".")[1])


def is_tested() -> bool:
    """Whether this Triton is a tested release, or a rebuild of one such as PyTorch's 3.6.0+git1a2b3c4.

    Other patch releases are not: the passes rely on where the lowering puts barriers, which a patch may change.
    """
    return triton_version().partition("+")[0] in TESTED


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
    """Before 3.8, the PTX itself overwrites a wgmma's left operand too soon, so that no `ptxas` is safe."""
    return triton_minor() >= 8


def fences_async_copies() -> bool:
    """Whether Triton puts a proxy fence between the wait for `cp.async` and a wgmma."""
    return triton_version().partition("+")[0] not in ("3.6.0", "3.7.0")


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
