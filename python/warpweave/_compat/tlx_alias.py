"""Makes `import triton.language.extra.tlx`, as kernels for Meta's fork of Triton have it, give `warpweave.tlx`."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import ModuleType

from .. import _settings

_THEIRS = "triton.language.extra.tlx"
_OURS = "warpweave.tlx"
_SUBMODULES = ("warp_spec",)

# Set around code that tries the import only to detect the fork.
hidden = ContextVar("warpweave_tlx_hidden", default=False)


def is_loaded() -> bool:
    return _OURS in sys.modules


def is_aliased() -> bool:
    """Whether the fork's name has been imported, and gave ours."""
    return is_loaded() and sys.modules.get(_THEIRS) is sys.modules[_OURS]


def install() -> None:
    # Last, so that a Triton with a TLX of its own keeps it.
    sys.meta_path.append(_Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Libraries try this import to detect the fork, so it goes on failing until the user asks for warpweave.
        if name != _THEIRS or hidden.get() or not (_settings.current.passes or is_loaded()):
            return None
        return importlib.util.spec_from_loader(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[_THEIRS] = importlib.import_module(_OURS)
        for name in _SUBMODULES:
            sys.modules[f"{_THEIRS}.{name}"] = importlib.import_module(f"{_OURS}.{name}")
