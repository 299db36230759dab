"""The command line of a suite of such cases."""

import argparse
from collections.abc import Callable, Mapping

from warpweave._compiler.schedules import DEFAULT, named
from warpweave._settings import NUMERICS

from ..machine import describe_gpu
from ..options import make_parser, require_gpu
from ..report import Report
from . import offline, on_gpu
from .case import Case, missing
from .launches import FAST, TUNED
from .tuning_run import Row

# Makes the tables from each case's rows and the schedules, and says whether the floors are met.
Tabulate = Callable[[Report, dict[str, list[Row]], list[str]], bool]


def _schedule(name: str) -> str:
    try:
        named(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None
    return name


def main(suite: str, description: str | None, cases: Mapping[str, Case], tabulate: Tabulate, every_launch: bool) -> int:
    """See `TuningRun` for `every_launch`. It makes the timing of more schedules cheap, and so the default."""
    parser = make_parser(description)
    parser.add_argument("--only", action="append", choices=cases, metavar="CASE", help=", ".join(cases))
    parser.add_argument("--numerics", choices=NUMERICS, default="exact", help="with `fast`, values may differ by 1%%")
    modes = parser.add_mutually_exclusive_group()
    tune = "the schedules to run beside the default; if none is named, the tuning mode's"
    parser.add_argument("--tune", nargs="*", type=_schedule, default=argparse.SUPPRESS, metavar="NAME", help=tune)
    modes.add_argument("--simulate", action="store_true", help="no GPU: run small sizes in the simulator")
    modes.add_argument("--compile", action="store_true", help="no GPU: print the decisions at the models' sizes")
    options = parser.parse_args()
    chosen = {name: cases[name] for name in options.only or cases}
    if advice := missing(chosen.values()):
        parser.error(advice)
    is_fast, is_offline = options.numerics == "fast", options.simulate or options.compile
    numerics, asked = FAST * is_fast, vars(options).get("tune")
    if asked or is_offline:
        schedules = [numerics + name for name in (dict.fromkeys([DEFAULT, *asked]) if asked else offline.SCHEDULES)]
    elif every_launch:
        schedules = list(dict.fromkeys([numerics + DEFAULT, TUNED, FAST + DEFAULT]))
    else:
        schedules = [numerics + DEFAULT, *[TUNED] * ("tune" in options)]
    report = Report(suite, options.json, partial=bool(options.only) or is_fast)
    if is_offline:
        offline.survey(chosen, report, simulate=options.simulate, every_launch=every_launch, schedules=schedules)
        return report.finish()
    require_gpu(parser, "; --simulate and --compile need none")
    report.hardware = describe_gpu()
    met = tabulate(report, on_gpu.measure(chosen, schedules, report, every_launch=every_launch), schedules)
    return report.finish() or int(not met)
