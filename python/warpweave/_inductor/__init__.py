"""What warpweave adds to `torch.compile`. See docs/pytorch.md."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from .._compat.on_import import when_imported
from .._compat.patches import PYTORCH
from . import fallbacks, wrappers
from .wrappers import TESTED

__all__ = ["TESTED", "install"]

_WRAPPERS = {**wrappers.WRAPPERS, **fallbacks.WRAPPERS}


def install() -> None:
    """Wraps each function when PyTorch imports its module: a worker process loads only a few of them."""
    for module in dict.fromkeys(function.module for function in PYTORCH.values()):
        when_imported(module, functools.partial(_patch, module))


def _patch(module: str) -> None:
    for name, function in PYTORCH.items():
        if function.module == module:
            function.patch(functools.partial(_wrap, _WRAPPERS[name]))


def _wrap(wrapper: Callable[..., Any], stock: Any) -> Callable[..., Any]:
    """`wrapper` gets the stock function, and then by position each argument that can be passed so."""
    import inspect

    signature = inspect.signature(stock)

    @functools.wraps(stock)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            bound = signature.bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        return wrapper(stock, *args, **kwargs)

    vars(wrapped).update({name: getattr(stock, name) for name in ("cache_clear", "cache_info") if hasattr(stock, name)})
    # Some modules may have imported the function by name already.
    for name, module in list(sys.modules.items()):
        space = getattr(module, "__dict__", {}) if name.startswith("torch._inductor.") else {}
        if space.get(wrapped.__name__) is stock:
            space[wrapped.__name__] = wrapped
    return wrapped
