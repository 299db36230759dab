"""Draws the headline table of bench/results/hopper.json."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..harness.report import RESULTS

_SIDES = {
    "stock": ("stock Triton", "#9aa3ad"),
    "warpweave": ("with warpweave", "#d9560b"),
    "library": ("cuBLAS or cuDNN", "#33475b"),
}
_GROUPS = {
    "gemm-nt": "a @ b.T",
    "gemm-nn": "a @ b",
    "attn-ptr": "attention,\npointers",
    "attn-desc": "attention,\ndescriptors",
    "causal-ptr": "causal,\npointers",
    "causal-desc": "causal,\ndescriptors",
}
_BAR = 0.27


def _label(name: str) -> str:
    group, size = name.rsplit("-", 1)
    return f"{size}³\n{_GROUPS[group]}" if group.startswith("gemm") else f"S = {size}\n{_GROUPS[group]}"


def draw(table: dict[str, Any]) -> Figure:
    cases = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
    figure = Figure(figsize=(max(7.0, 1.0 + 0.95 * len(cases)), 4.2), layout="constrained")
    axes = figure.subplots()
    for place, (side, (label, colour)) in enumerate(_SIDES.items()):
        shown = [(at, case) for at, case in enumerate(cases) if case[side]]
        positions = [at + (place - 1) * _BAR for at, _ in shown]
        bars = axes.bar(positions, [case[side] for _, case in shown], _BAR, label=label, color=colour)
        if side == "warpweave":
            speedups = [case["/ stock"] for _, case in shown]
            labels = [f"{speedup:.2f}×" if speedup else "" for speedup in speedups]
            axes.bar_label(bars, labels, padding=3, rotation=90, color=colour, fontsize=9, fontweight="bold")
    axes.set_xticks(range(len(cases)), [_label(case["case"].strip("`")) for case in cases], fontsize=9)
    axes.set_ylabel("TFLOP/s")
    axes.set_title(f"Unchanged bf16 kernels on {table['hardware']}", loc="left")
    axes.margins(x=0.01, y=0.32)
    axes.legend(ncols=3, frameon=False, loc="upper right")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.set_axisbelow(True)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="the file to write: .png or .svg")
    args = parser.parse_args()
    table = json.loads((RESULTS / "hopper.json").read_bytes())["headline"]
    try:
        draw(table).savefig(args.image, dpi=150)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {args.image}: {error}")
