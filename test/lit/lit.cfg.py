"""lit runs each .mlir file here through `warpweave opt` and FileCheck, with the Triton that this Python imports."""

import importlib.metadata
import importlib.util
import os
import shlex
import sys
from pathlib import Path

import lit.formats

config = globals()["config"]  # lit supplies it.

root = Path(__file__).resolve().parents[2]
triton = Path(importlib.util.find_spec("triton").origin).parent
release = ".".join(importlib.metadata.version("triton").split(".")[:2])
output = root / "build" / "lit" / release

config.name = f"warpweave-triton-{release}"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "test" / "lit")
config.test_exec_root = str(output)
config.available_features.add(f"triton-{release}")

# A script rather than a substitution, which would also rewrite the word inside other arguments.
command = output / "bin" / "warpweave"
command.parent.mkdir(parents=True, exist_ok=True)
command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m warpweave "$@"\n')
command.chmod(0o755)

# Triton's wheel ships FileCheck.
config.environment["PATH"] = os.pathsep.join([str(command.parent), str(triton), config.environment["PATH"]])
inherited = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
config.environment["PYTHONPATH"] = os.pathsep.join([str(root / "python"), *inherited])
