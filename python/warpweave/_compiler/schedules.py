"""The schedules that a kernel's dot loops can be given by name, with the compile option `warpweave_schedule`."""

from __future__ import annotations

from typing import Any

OPTION = "warpweave_schedule"
DEFAULT = "default"
# For a launcher that does not read the CTA's size from the compiled kernel. The tuning mode does not try it.
FIXED_CTA = "fixed-cta"

# What each sets among the options of sm_90's `warp-pipeline`.
HOPPER: dict[str, dict[str, object]] = {
    DEFAULT: {},
    "triton": {"force": True, "refuse": "Triton's own schedule was chosen"},
    "producer": {"force": True},
    "producer-one-program": {"force": True, "programs": False},
    "producer-in-order": {"force": True, "defer": False},
    FIXED_CTA: {
        "force": True,
        "hints": False,
        "refuse": "triton.tools.compile launches num_warps warps, and none for a producer",
    },
}
STAGES = "stages"

# For each `GPUTarget.backend`. A backend takes another's schedules for the default.
BY_BACKEND = {"cuda": tuple(name for name in HOPPER if name != FIXED_CTA), "hip": (DEFAULT, STAGES)}
_ALL = (*HOPPER, STAGES)


def check(name: object) -> None:
    if name not in _ALL:
        raise ValueError(f"{OPTION} takes one of {', '.join(_ALL)}; not {name!r}")


def chosen_in(options: Any) -> str:
    return getattr(options, OPTION, DEFAULT)


def wants_stages(options: Any) -> bool:
    """Whether AMD's `warp-pipeline` cuts loops by itself."""
    return getattr(options, "auto_stage", False) or chosen_in(options) == STAGES
