"""The recorded timings, with a line for each kernel in each config and kind of numerics."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from warpweave._compiler.cost.formulas import Facts
from warpweave._compiler.cost.space import STOCK, Candidate
from warpweave._compiler.cost.work import Profile
from warpweave._compiler.schedules import PRODUCER
from warpweave._compiler.targets import Usage

FILE = Path(__file__).with_name("timings.jsonl")
HARDWARE = "H200, Triton 3.6, PyTorch 2.11"
# The model is fitted on these. It has not seen the others.
FITTED_ON = frozenset({"sglang", "vllm", "fla", "examples"})
_SMS = 132


class Size(NamedTuple):
    facts: Facts
    microseconds: dict[str, float]  # by schedule, and of `stock`


class Timed(NamedTuple):
    package: str
    kernel: str
    is_fast: bool
    profile: Profile
    usage: dict[str, Usage]
    sizes: list[Size]  # the case's own first

    def usage_of(self, candidate: Candidate) -> Usage | None:
        """As its compile would give it."""
        taken = self.usage.get(candidate.name)
        if candidate == STOCK or not taken:
            return taken
        has_producer = taken.warps > self.profile.variants[candidate.variant].warps
        return taken if has_producer == (candidate.loader == PRODUCER) else None


def read() -> list[Timed]:
    return [_timed(json.loads(line)) for line in FILE.read_text(encoding="utf-8").splitlines()]


def write(records: Iterable[dict[str, Any]]) -> None:
    FILE.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records), encoding="utf-8")


def _timed(record: dict[str, Any]) -> Timed:
    usage = {name: Usage(*each) for name, each in record["usage"].items()}
    sizes = [
        Size(Facts(size["grid"], dict(size["arguments"]), _SMS), dict(zip(usage, size["microseconds"], strict=True)))
        for size in record["sizes"]
    ]
    is_fast, profile = record["numerics"] == "fast", Profile.from_json(record["profile"])
    return Timed(record["package"], record["kernel"], is_fast, profile, usage, sizes)
