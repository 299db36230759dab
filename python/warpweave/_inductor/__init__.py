"""What warpweave adds to `torch.compile`. See docs/pytorch.md."""

from .wrappers import TESTED, install

__all__ = ["TESTED", "install"]
