"""The schedules that a kernel's dot loops can be given by name, with the compile option `warpweave_schedule`."""

from __future__ import annotations

from typing import Any

OPTION = "warpweave_schedule"
DEFAULT = "default"

# What each sets among the options of sm_90's `warp-pipeline`.
HOPPER: dict[str, dict[str, object]] = {
    DEFAULT: {},
    "triton": {"force": True, "refuse": "Triton's own schedule was chosen"},
    "producer": {"force": True},
    "producer-one-program": {"force": True, "programs": False},
    "producer-in-order": {"force": True, "defer": False},
}
STAGES = "stages"

# For each `GPUTarget.backend`. A backend takes another's schedules for the default.
BY_BACKEND = {"cuda": tuple(HOPPER), "hip": (DEFAULT, STAGES)}
_ALL = (*HOPPER, STAGES)


def check(name: object) -> None:
    if name not in _ALL:
        raise ValueError(f"{OPTION} takes one of {', '.join(_ALL)}; not {name!r}")


def chosen_in(options: Any) -> str:
    return getattr(options, OPTION, DEFAULT)


def wants_stages(options: Any) -> bool:
    """Whether AMD's `warp-pipeline` cuts loops by itself."""
    return getattr(options, "auto_stage", False) or chosen_in(options) == STAGES
