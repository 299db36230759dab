"""Checks and times the kernels of SGLang and vLLM on a Hopper GPU, each with the config that its package ships."""

import statistics

from ..harness.packages import command
from ..harness.packages.launches import STOCK
from ..harness.packages.tuning_run import FINAL, Row
from ..harness.report import Report
from .cases import CASES

# Of the speed over stock's: a floor, and an aim.
DEFAULT_GEOMEAN, TUNED_GEOMEAN, LEAST = (1.13, 1.16), (1.16, None), (0.98, 1.0)


def _microseconds(rows: list[Row], *schedules: str | None) -> float:
    """A case's time is the sum of its launches', each under the best of these schedules."""
    return 1e6 * sum(row.best(*schedules).seconds for row in rows)


def _judge(title: str, found: float, floor: float, aim: float | None) -> bool:
    print(f"{title}: {found:.3f}; floor {floor}{'' if found >= floor else ', MISSED'}{f'; aim {aim}' * bool(aim)}")
    return found >= floor


def tabulate(report: Report, rows: dict[str, list[Row]], schedules: list[str]) -> bool:
    times = dict.fromkeys(("stock, µs", "default", "tuned", "library"), ".0f")
    columns = {"case": "", **times, "speed": ".2f", "speed, tuned": ".2f", "longest launch": "", "its best": ""}
    report.start("speed", columns, str(FINAL))
    speeds: dict[str, tuple[float, float]] = {}
    for name, launches in rows.items():
        if any(row.faults for row in launches):
            continue
        stock, default, tuned = (_microseconds(launches, *side) for side in ([STOCK], schedules[:1], schedules))
        longest, speeds[name] = max(launches, key=lambda row: row.best(STOCK).seconds), (stock / default, stock / tuned)
        library = longest.library and 1e6 * longest.library
        choices = longest.best(schedules[0]).decision, longest.best(*schedules).schedule
        report.add(f"`{name}`", stock, default, tuned, library, *speeds[name], *choices)
    if not (counted := [pair for name, pair in speeds.items() if CASES[name].in_geomean]):
        return bool(speeds) and _judge("least", min(default for default, _ in speeds.values()), *LEAST)
    means = [statistics.geometric_mean(side) for side in zip(*counted, strict=True)]
    medians = [statistics.median(side) for side in zip(*counted, strict=True)]
    least = [min(side) for side in zip(*speeds.values(), strict=True)]
    report.summarise(
        f"Over {len(counted)} cases the geomean is {means[0]:.2f}, the median {medians[0]:.2f} and the least "
        f"{least[0]:.2f}. Tuned, they are {means[1]:.2f}, {medians[1]:.2f} and {least[1]:.2f}."
    )
    verdicts = [_judge("least", least[0], *LEAST)]
    if len(speeds) == len(CASES):  # The geomeans' floors hold for the whole suite.
        verdicts += [_judge("geomean", means[0], *DEFAULT_GEOMEAN), _judge("geomean, tuned", means[1], *TUNED_GEOMEAN)]
    return all(verdicts)


def main() -> int:
    return command.main("serving", __doc__, CASES, tabulate, every_launch=True)
