"""`warpweave wheel`: builds the passes into a Triton wheel."""

from __future__ import annotations

import argparse
import signal
import sys
from pathlib import Path
from typing import Any


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "wheel",
        help="build the passes into a Triton wheel",
        description="Writes a copy of an official Triton wheel in which the passes are on and TLX can be imported.",
    )
    parser.add_argument("wheel", metavar="TRITON.whl", type=Path, help="as from `pip download --no-deps triton==3.6.0`")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, default=Path(), help="the folder to write into")
    parser.set_defaults(handler=_wheel)


def _wheel(args: argparse.Namespace) -> int:
    from .._wheel.patch import patch

    # Unwinding removes the partial file.
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        print(patch(args.wheel, args.output))
    finally:
        signal.signal(signal.SIGTERM, earlier)
    return 0
