"""The handler of each op: one function, registered under the op's name.

It takes the partition, the op and the operands' values, and returns the result, or a sequence of them. Tensors are
whole NumPy arrays, which nobody changes in place. What each warp does to shared memory or to a barrier goes through
`partition.emit`.
"""

from . import (  # noqa: F401
    amd,
    arithmetic,
    control,
    copies,
    dots,
    lds_barriers,
    library,
    mbarriers,
    memory,
    shapes,
    shared,
    tcgen05,
    tdm,
    tma,
    tmem,
)
from .ptx import inline_asm  # noqa: F401
