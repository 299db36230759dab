"""One kernel at one size, from its first launch until it has a winner."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from ... import _settings
from ..._compiler import schedules
from ..._compiler.schedules import DEFAULT
from ..fallbacks import is_fallback
from .contest import Contest
from .records import Record

# Takes a schedule, and whether to compile only. Gives the compiled kernel.
Launch = Callable[[str, bool], Any]

# `launched` is set when this thread launches a problem that has no winner yet.
unsettled = threading.local()


class Problem:
    def __init__(self, launch: Launch, sizes: tuple[int, ...]) -> None:
        from triton.runtime import driver

        self._winner: str | None = DEFAULT
        self._contest: Contest | None = None
        self._was_launched = False
        self._has_fallback = False
        self._lock = threading.Lock()
        compiled = _resolved(launch(DEFAULT, True))
        # The simulator's driver has no clock.
        if compiled is None or not _has_choices(compiled) or not hasattr(driver.active, "get_device_interface"):
            return
        self._name = compiled.name
        self._names = schedules.BY_BACKEND[compiled.metadata.target.backend]
        self._gpu = driver.active.get_device_interface()
        self._record = Record(compiled.hash, self._gpu.get_device_name(), sizes)
        self._winner = self._record.read(self._names)

    def run(self, launch: Launch) -> Any:
        if self._winner is None:
            unsettled.launched = True
            # Sizes that never come back are not worth a compile, and a graph that is being captured has no times.
            if self._was_launched and not self._gpu.is_current_stream_capturing():
                with self._lock:
                    if contest := self._open_contest(launch):
                        return contest.run(lambda schedule: launch(schedule, False))
            self._was_launched = True
        return launch(self._winner or DEFAULT, False)

    def _open_contest(self, launch: Launch) -> Contest | None:
        """The contest, if it wants another launch. Else there is a winner, or the GPU has yet to catch up."""
        if self._contest is None:
            self._winner = self._winner or self._record.read(self._names)
            if self._winner:
                return None
            kernels = {name: kernel for name in self._names if (kernel := _resolved(launch(name, True))) is not None}
            self._has_fallback = any(is_fallback(kernel.hash) for kernel in kernels.values())
            self._contest = Contest(_distinct(kernels), self._gpu)
        if self._contest.wants_launch():
            return self._contest
        if (times := self._contest.milliseconds()) is not None:
            self._finish(times)
        return None

    def _finish(self, times: dict[str, float]) -> None:
        from triton import knobs

        self._winner, self._contest = min(times, key=times.__getitem__, default=DEFAULT), None
        if not self._has_fallback:
            self._record.write(self._winner, times)
        if times and knobs.autotuning.print:
            listed = ", ".join(f"{name} {1e3 * time:.1f} µs" for name, time in times.items())
            print(f"warpweave tuning for function {self._name}: {listed}; keeping {self._winner}")


def _resolved(compiled: Any) -> Any:
    """A launch gives a future under `triton.AsyncCompileMode`."""
    return compiled.result() if type(compiled).__name__ == "FutureKernel" else compiled


def _has_choices(compiled: Any) -> bool:
    passes = _settings.resolve(getattr(compiled.metadata, "warpweave", None), _settings.OFF).passes
    source = compiled.asm.get("ttir", "")
    return "warp-pipeline" in passes and "tt.dot" in source and "scf." in source


def _distinct(kernels: dict[str, Any]) -> list[str]:
    """The first name of each different binary that the GPU can load."""
    from triton.runtime.errors import OutOfResources

    by_binary: dict[bytes, str] = {}
    for name, compiled in kernels.items():
        if compiled.kernel in by_binary:
            continue
        try:
            compiled._init_handles()
        except OutOfResources:
            continue
        by_binary[compiled.kernel] = name
    return list(by_binary.values())
