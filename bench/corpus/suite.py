"""Checks and times the kernels of fla, FlagGems, Conch and torchao on a Hopper GPU, each side with its best config."""

import statistics

from ..harness.packages import command
from ..harness.packages.launches import STOCK
from ..harness.packages.tuning_run import FINAL, Result, Row
from ..harness.report import Report
from .cases import CASES

FLOOR, AIM, LEAST = 1.15, 1.25, 0.98


def _speed(row: Row, result: Result) -> float:
    return row.best(STOCK).seconds / result.seconds


def tabulate(report: Report, rows: dict[str, list[Row]], schedules: list[str]) -> bool:
    """A kernel that several cases launch counts once, with the first of them."""
    default = schedules[:1]
    sides = ["speed", "tuned"][: 1 + bool(schedules[1:])]
    kernels: dict[str, tuple[Row, bool]] = {}
    for name, case in CASES.items():
        for row in rows.get(name, ()):
            if any(result.schedule in default for result in row.finalists):
                kernels.setdefault(row.kernel, (row, case.in_geomean and row.has_dot_loop))
    bound = [row for row, is_bound in kernels.values() if is_bound]
    others = [row for row, is_bound in kernels.values() if not is_bound]
    shown = [row for row in others if row.has_dot_loop or not row.best(*default).is_stock]
    columns = {
        "kernel": "",
        "stock, µs": ".0f",
        **dict.fromkeys(sides, ".2f"),
        "its schedule, or why it has Triton's": "",
    }
    speeds = [_speed(row, row.best(*default)) for row in bound]
    for name, table in ("compute-bound", bound), ("others", shown):
        report.start(name, columns, str(FINAL))
        for row in table:
            results = [row.best(*default), row.tuned(*default)][: len(sides)]
            ratios = ["=" if result.is_stock else _speed(row, result) for result in results]
            report.add(f"`{row.kernel}`", 1e6 * row.best(STOCK).seconds, *ratios, results[0].decision.partition(":")[0])
        if table is bound and bound:
            report.summarise(
                f"The geomean of these {len(bound)} is {statistics.geometric_mean(speeds):.2f}. "
                f"The median is {statistics.median(speeds):.2f}, and the least {min(speeds):.2f}."
            )
    report.summarise(f"The {len(others) - len(shown)} kernels with no dot in a loop are stock's binaries.")
    least = min((_speed(row, row.best(*default)) for row, _ in kernels.values()), default=0.0)
    print(f"The geomean's floor is {FLOOR}, and its aim {AIM}. The least of all is {least:.3f}; its floor is {LEAST}.")
    return least >= LEAST and (not bound or statistics.geometric_mean(speeds) >= FLOOR)


def main() -> int:
    return command.main("corpus", __doc__, CASES, tabulate, every_launch=False)
