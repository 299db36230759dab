"""How far a result may lie from a library's."""

from typing import Any

import numpy as np

TOLERANCE = 2e-2  # both sides round to bf16


def error(found: Any, wanted: Any) -> float:
    """The largest difference as a share of the largest value, in the worst of the tensors. A NaN gives NaN."""
    if isinstance(found, (list, tuple)):
        return float(np.max([error(*pair) for pair in zip(found, wanted, strict=True)]))
    return float((found.float() - wanted.float()).abs().max() / wanted.float().abs().max())
