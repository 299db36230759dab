"""Builds warpweave into a Triton wheel."""

import sys


def triton_is_patched() -> bool:
    """Whether this process has imported a Triton from such a wheel."""
    return "triton._warpweave" in sys.modules
