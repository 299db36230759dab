"""Turns warpweave on. A patched Triton has this file as `triton/_warpweave/__init__.py`, and imports it last."""

import importlib
import os
import sys


def _start() -> None:
    # The copy in this folder comes last: a process has one warpweave, and one that is installed by itself wins.
    folder = os.path.dirname(os.path.abspath(__file__))
    if folder not in sys.path:
        sys.path.append(folder)
    warpweave = importlib.import_module("warpweave")
    environment = {**os.environ, "WARPWEAVE": os.environ.get("WARPWEAVE", "").strip() or "1"}
    settings = importlib.import_module("warpweave._settings").from_environment(environment)
    warpweave.enable(settings.passes, settings.strict, settings.tune, settings.numerics)


if __name__ == "triton._warpweave":
    _start()
