"""Judges the cost model's choices by the recorded timings. It can also record them anew, and fit the model."""

import argparse
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from warpweave._compiler.cost import fitted
from warpweave._compiler.cost.choice import LARGE_LAUNCH, Chooser
from warpweave._compiler.cost.space import STOCK

from ..harness.options import make_parser, require_gpu
from ..harness.report import Report
from . import timings

_FITTING_STEPS = 24
_NO_LOSS = 0.975


def speeds(timed: timings.Timed) -> Iterator[tuple[float, float]]:
    """At each size, over stock: of the schedule that a launch would choose, and of the best."""
    compile_ = Chooser(timed.profile, {})
    own = compile_.settle(LARGE_LAUNCH, STOCK, timed.usage_of)
    for facts, times in timed.sizes:
        chosen = Chooser(timed.profile, compile_.known).settle(facts, own, timed.usage_of)
        yield times["stock"] / times[chosen.name], times["stock"] / min(times.values())


def tabulate(report: Report, records: Sequence[timings.Timed]) -> None:
    columns = {"packages": "", "kernels": "d", "launches": "d", "chosen": ".2f", "best": ".2f", "least": ".2f"}
    method = "Geomeans of the speed over stock, at each recorded config and size."
    report.start("choices", {**columns, f"under {_NO_LOSS}": "d"}, method)
    for is_fitted in True, False:
        own = [each for each in records if (each.package in timings.FITTED_ON) == is_fitted]
        chosen, best = zip(*(pair for each in own for pair in speeds(each)), strict=True)
        title = f"{'fitted on' if is_fitted else 'unseen'}: {', '.join(sorted({each.package for each in own}))}"
        means = map(statistics.geometric_mean, (chosen, best))
        losses = sum(speed < _NO_LOSS for speed in chosen)
        report.add(title, len({each[:2] for each in own}), len(chosen), *means, min(chosen), losses)


def _record(parser: argparse.ArgumentParser, report: Report) -> None:
    from ..harness.packages import on_gpu
    from ..harness.packages.case import missing
    from .cases import CASES
    from .recording import Recording

    if advice := missing(CASES.values()):
        parser.error(advice)
    require_gpu(parser)
    rows: dict[str, Any] = on_gpu.measure(CASES, [], report, every_launch=True, kind=Recording)
    if not report.failures:
        timings.write(record.for_file(CASES[name].package.module, name) for name in rows for record in rows[name])


def _fit() -> None:
    from .fitting import fit

    coefficients = fit([each for each in timings.read() if each.package in timings.FITTED_ON], _FITTING_STEPS)
    vars(fitted.COEFFICIENTS).update(rounded := {name: float(f"{value:.3g}") for name, value in coefficients.items()})
    path = Path(fitted.__file__)
    head = path.read_text(encoding="utf-8").partition("SimpleNamespace(")[:2]
    lines = (f"\n    {name}={value:g}," for name, value in rounded.items())
    path.write_text("".join([*head, *lines, "\n)\n"]), encoding="utf-8")


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--record", action="store_true", help=f"first rewrite {timings.FILE.name}, on a Hopper GPU")
    parser.add_argument("--fit", action="store_true", help="then rewrite the model's coefficients")
    options = parser.parse_args()
    report = Report("costs", options.json, timings.HARDWARE)
    if options.record:
        _record(parser, report)
    if options.fit and not report.failures:
        _fit()
    tabulate(report, timings.read())
    return report.finish()
