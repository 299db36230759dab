"""The options that `warpweave check` and the pytest plugin share."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TextIO

from .. import _settings
from .._errors import UserError

if TYPE_CHECKING:
    from .._simulator.host.checker import Checker

OPTIONS: dict[str, dict[str, Any]] = {
    "target": {
        "default": "sm_90",
        "help": "sm_80, sm_86, sm_89, sm_90 (the default), sm_100, sm_120, gfx942, gfx950 or gfx1250",
    },
    "passes": {"metavar": "LIST", "help": "1, 0 or a comma-separated list (default: as WARPWEAVE and the script say)"},
    "seed": {"type": int, "default": 0, "help": "varies the order of warps and programs"},
    "programs": {"type": int, "metavar": "N", "help": "check only so many programs of a larger grid"},
    "max-steps": {"type": int, "metavar": "N", "help": "ops after which a program is a runaway (default: a million)"},
    "zero-fill": {"action": "store_true", "help": "take a masked load with no `other` to give zeros"},
    "skip-unsupported": {"action": "store_true", "help": "leave out a launch that the simulator cannot run"},
}
UNSUPPORTED_STATUS = 3


@contextlib.contextmanager
def checking(option: Callable[[str], Any], output: TextIO | None, timeline: Any = None) -> Iterator[Checker]:
    """`option` gives the value of each of `OPTIONS`."""
    from .._simulator.devices import DEVICES
    from .._simulator.execution.launch import MAX_STEPS, Options
    from .._simulator.host import session
    from .._simulator.host.checker import Checker

    if option("target") not in DEVICES:
        raise UserError(f"unknown target {option('target')!r}; the targets are {', '.join(DEVICES)}")
    for name in "max-steps", "programs":
        if option(name) is not None and option(name) < 1:
            raise UserError(f"--{name} must be positive, not {option(name)}")
    options = Options(option("seed"), option("max-steps") or MAX_STEPS, option("programs"), None, option("zero-fill"))
    checker = Checker(output, options, option("skip-unsupported"), timeline)
    with session.checking(option("target"), _chosen_settings(option("passes")), checker):
        yield checker


def _chosen_settings(passes: str | None) -> _settings.Settings:
    if passes is None:
        return _settings.current
    try:
        return _settings.current._replace(passes=_settings.parse_passes(passes))
    except ValueError as error:
        raise UserError(error) from None
