# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Rings of buffers. Both sides count the uses of a ring, and take the slot and the phase from that one count."""

import triton

from ... import tlx


@triton.jit
def wait_full(full, count, SLOTS):
    """Waits until use number `count` has its data, and returns its slot."""
    slot = count % SLOTS
    tlx.barrier_wait(full[slot], count // SLOTS & 1)
    return slot


@triton.jit
def wait_empty(empty, count, SLOTS):
    """Waits until use number `count` may overwrite its slot, and returns that. The first phase waits for nothing."""
    slot = count % SLOTS
    tlx.barrier_wait(empty[slot], count // SLOTS & 1 ^ 1)
    return slot
