"""Imports a server's kernel files, unchanged, without the server and its dependencies."""

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

_find_source = importlib.machinery.PathFinder.find_spec


class _Absent(type):
    """A name that a kernel's file may import, annotate with and derive from. Any other use of it fails the case."""

    def _refuse(cls, *_: Any, **__: Any) -> Any:
        raise NotImplementedError(f"the benchmark has no stand-in for {cls.__name__}")

    __call__ = __bool__ = _refuse


class _Isolator(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, root: str, real: Sequence[str], stand_ins: Mapping[str, Any]) -> None:
        self._root, self._real, self._stand_ins = root, tuple(f"{root}.{name}" for name in real), stand_ins

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec = _find_source(name, path) if name.partition(".")[0] == self._root else None
        if spec and (spec.submodule_search_locations is not None or not name.startswith(self._real)):
            spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        def attribute(name: str) -> Any:
            is_submodule = _find_source(f"{module.__name__}.{name}", vars(module).get("__path__", []))
            if name.startswith("__") or is_submodule:
                raise AttributeError(name)
            return self._stand_ins[name] if name in self._stand_ins else _Absent(f"{module.__name__}.{name}", (), {})

        module.__getattr__ = attribute  # type: ignore[method-assign]


def isolate(root: str, real: Sequence[str], stand_ins: Mapping[str, Any]) -> None:
    """Of the package `root`, only the files whose names start as one in `real` are run, and no `__init__.py`.

    Each other module has the names in `stand_ins`.
    """
    sys.meta_path.insert(0, _Isolator(root, real, stand_ins))


def answering(value: Any) -> Any:
    return lambda *_, **__: value
