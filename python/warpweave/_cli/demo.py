"""`warpweave demo`: shows what the passes do to ordinary kernels."""

from __future__ import annotations

import argparse
from typing import Any

from .._compat.availability import extension_problem
from .._errors import UserError


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="compile ordinary kernels off and on, and show what changed",
        description="Compiles a GEMM and an attention kernel for Hopper with the passes off and on, and shows what "
        "changed. With a Hopper GPU and PyTorch, it also checks and times them.",
    )
    parser.set_defaults(handler=_demo)


def _demo(args: argparse.Namespace) -> int:
    if problem := extension_problem():
        raise UserError(problem)
    from .._demo import show

    return show.main()
