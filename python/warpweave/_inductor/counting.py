"""Counts the launches of Inductor's static launcher, which passes Triton's by, for the report of a program."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .._compat.availability import patch_on_import
from .._compat.patches import INDUCTOR_LAUNCH
from .._runtime.reporting.count import count, count_and_time
from .._runtime.summary import of_stock
from . import launchers

_SUMMARY = "_warpweave_summary"


@functools.cache
def install() -> None:
    patch_on_import(INDUCTOR_LAUNCH["launch"], _count_static_launches, "The report lacks most of Inductor's launches.")


def _count_static_launches(stock: Any) -> Callable[..., Any]:
    @functools.wraps(stock)
    def run(self: Any, *args: Any, stream: int, **kwargs: Any) -> Any:
        launch = functools.partial(stock, self, *args, stream=stream, **kwargs)
        if len(self.launchers) == 1 and (summary := vars(self.launchers[0]).get(_SUMMARY)):
            return count_and_time(summary, stream, launch)
        result = launch()  # Not timed: it may compile, and choose among configs.
        if len(self.launchers) == 1 and (kernel := launchers.static_kernel_of(launcher := self.launchers[0])):
            note, device = launchers.note_of(launcher), self.device_props
            summary = note.summary if note else of_stock(kernel.name, kernel.hash, device.type, device.cc)
            count(vars(launcher).setdefault(_SUMMARY, summary))
        return result

    return run
