"""CUDA graphs: work that is captured does not run until it is replayed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

_captured: list[Callable[[], Any]] | None = None


def is_capturing() -> bool:
    return _captured is not None


def run_or_capture(work: Callable[[], Any]) -> None:
    if _captured is None:
        work()
    else:
        _captured.append(work)


class CUDAGraph:
    def __init__(self, *_: Any, **__: Any) -> None:
        self._work: list[Callable[[], Any]] = []

    def capture_begin(self, *_: Any, **__: Any) -> None:
        global _captured
        _captured = self._work = []

    def capture_end(self) -> None:
        global _captured
        _captured = None

    def replay(self) -> None:
        for work in self._work:
            run_or_capture(work)

    def reset(self) -> None:
        self._work = []

    def pool(self) -> tuple[int, int]:
        return 0, 1

    def instantiate(self) -> None:
        """A capture is ready as it is."""

    def register_generator_state(self, generator: Any) -> None:
        """A replay draws from the generator as it is then."""
