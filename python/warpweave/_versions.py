"""The one place in Python for what differs between Triton versions."""

from __future__ import annotations

import functools
import warnings

TESTED = ("3.6.0", "3.7.1", "3.8.0", "3.9.0")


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


def warn_if_untested() -> None:
    if not is_tested():
        _warn_once(triton_version())


@functools.cache
def _warn_once(version: str) -> None:
    warnings.warn(
        f"warpweave is not tested with Triton {version}, so its passes stay off and kernels compile as usual. "
        f"It supports Triton {', '.join(TESTED)}.",
        RuntimeWarning,
        stacklevel=2,
    )
