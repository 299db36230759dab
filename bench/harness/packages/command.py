"""The command line of a suite of such cases."""

import argparse
from collections.abc import Callable, Mapping

from warpweave._compiler.schedules import DEFAULT, candidates

from ..machine import describe_gpu
from ..options import make_parser, require_gpu
from ..report import Report
from . import offline, on_gpu
from .case import Case, missing
from .tuning_run import Row

# Makes the tables from each case's rows and the schedules, and says whether the floors are met.
Tabulate = Callable[[Report, dict[str, list[Row]], list[str]], bool]


def main(suite: str, description: str | None, cases: Mapping[str, Case], tabulate: Tabulate, every_launch: bool) -> int:
    """See `TuningRun` for `every_launch`. It makes the timing of all named schedules cheap, and so the default."""
    named = candidates("cuda", has_wgmma=True, has_masks=True, num_stages=0)[1:]
    parser = make_parser(description)
    parser.add_argument("--only", action="append", choices=cases, metavar="CASE", help=", ".join(cases))
    modes = parser.add_mutually_exclusive_group()
    tune = "the schedules to time beside the default; if none is named, all" + ", as without this" * every_launch
    modes.add_argument("--tune", nargs="*", choices=named, default=argparse.SUPPRESS, help=tune)
    modes.add_argument("--simulate", action="store_true", help="no GPU: run small sizes in the simulator")
    modes.add_argument("--compile", action="store_true", help="no GPU: print the decisions at the models' sizes")
    options = parser.parse_args()
    chosen = {name: cases[name] for name in options.only or cases}
    if advice := missing(chosen.values()):
        parser.error(advice)
    report = Report(suite, options.json, partial=bool(options.only))
    if options.simulate or options.compile:
        offline.survey(chosen, report, simulate=options.simulate, every_launch=every_launch)
        return report.finish()
    require_gpu(parser, "; --simulate and --compile need none")
    report.hardware = describe_gpu()
    schedules = [DEFAULT, *(options.tune or named if "tune" in options else named * every_launch)]
    met = tabulate(report, on_gpu.measure(chosen, schedules, report, every_launch=every_launch), schedules)
    return report.finish() or int(not met)
