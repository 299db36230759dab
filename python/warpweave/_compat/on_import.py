"""Runs a callback once a module is imported, without importing it.

`WARPWEAVE=1` loads warpweave into every Python process, and most of those never use Triton.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def when_imported(name: str, callback: Callable[[], None]) -> None:
    """Calls `callback` now if the module `name` is loaded, and otherwise as its import ends."""
    module = sys.modules.get(name)
    if module is None:
        sys.meta_path.insert(0, _Finder(name, callback))
    elif getattr(spec := getattr(module, "__spec__", None), "_initializing", False):
        _when_initialized(spec, callback)
    else:
        callback()


def _when_initialized(spec: Any, callback: Callable[[], None]) -> None:
    """For an import that is under way, as when Inductor imports a patched Triton, which imports warpweave.

    It is too late to wrap the loader. What is left to see is that importlib ends by clearing a flag of the spec.
    """
    base = type(spec)

    class Watched(base):  # type: ignore[misc,valid-type]
        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name == "_initializing" and not value:
                if self.name in sys.modules:
                    callback()
                else:  # The import failed, and may be tried again.
                    when_imported(self.name, callback)

    spec.__class__ = Watched


class _Finder:
    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self._name = name
        self._callback = callback

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        # This finder stays: a spec may be looked up and never loaded, and other threads may be walking the list.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader, self._callback)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, callback: Callable[[], None]) -> None:
        self._loader = loader
        self._callback = callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._callback()
