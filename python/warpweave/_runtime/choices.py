"""The schedule that each class of launch gets, under any launcher."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._compiler.cost.choice import PROFILE, Chooser
from .._compiler.cost.formulas import Facts
from .._compiler.cost.rows import ROWS, RowChooser, RowProfile
from .._compiler.cost.space import STOCK, Candidate
from .._compiler.schedules import chosen_in
from .._compiler.targets import Usage
from . import clock
from .parameters import paths_of


def may_choose(metadata: Any) -> bool:
    """Whether a launch may want another schedule than this binary's."""
    return hasattr(metadata, ROWS) or bool(getattr(metadata, PROFILE, [False])[-1])


class Offer(NamedTuple):
    """What a compile leaves to its launches. It can be pickled."""

    chooser: Chooser | RowChooser
    own: Candidate
    # The names of the arguments that decide, by the IR's parameters. One in a tuple counts as not known.
    names: dict[int, str]

    @classmethod
    def of(cls, compiled: Any) -> Offer:
        chooser: Chooser | RowChooser
        if hasattr(compiled.metadata, ROWS):
            chooser, own = RowChooser(RowProfile(*getattr(compiled.metadata, ROWS))), STOCK
        else:
            profile, known, own, _ = getattr(compiled.metadata, PROFILE)
            chooser = Chooser.from_json(profile, known)
        paths, names = paths_of(compiled.src), list(compiled.src.signature)
        found = {each: paths[each] for each in sorted(chooser.parameters)}
        return cls(
            chooser, Candidate(*own), {at: names[path[0]] for at, path in found.items() if path and len(path) == 1}
        )


class Choices:
    """Sizes that agree in their first four bits are of one class."""

    def __init__(self, offer: Offer, sms: int, build: Callable[[str], Any]) -> None:
        """`build` compiles the kernel under a schedule, or gives None."""
        self._offer, self._sms, self._build = offer, sms, build
        self._by_class: dict[object, Candidate] = {}
        self._others: dict[Candidate, Any] = {}
        self._lock = threading.Lock()

    def other_for(self, size: Sequence[int], may_compile: bool = True, refused: Any = None) -> Any:
        """The kernel for that grid and those arguments, or None for the one that was launched.

        `refused` is an earlier answer, whose plan the launch cannot take.
        """
        chooser, own, names = self._offer
        rounded = tuple(each >> (low := max(0, each.bit_length() - 4)) << low for each in map(int, size))
        last = refused and Candidate(chosen_in(refused.metadata), "")
        if (key := (rounded, last)) not in self._by_class:
            facts = Facts(rounded[:3], dict(zip(names, rounded[3:], strict=True)), self._sms)
            # What earlier launches have compiled must not count: with `fast`, the choice decides the bits.
            chooser = chooser.after(last)
            if not may_compile:
                best = chooser.best(facts, own)
                return self._others[best] if best in self._others and self._usage_of(best) else None
            with self._lock:
                chosen = chooser.settle(facts, own, self._usage_of)
                # The first compile may have made it only to see its usage.
                if chosen != own:
                    self._usage_of(chosen)
                self._by_class[key] = chosen
        return self._others.get(self._by_class[key])

    def _usage_of(self, candidate: Candidate) -> Usage | None:
        if candidate not in self._others:
            self._others[candidate] = self._build(candidate.name)
        other = self._others[candidate]
        return other and self._offer.chooser.usage_of(candidate, other)


def is_capturing() -> bool:
    gpu = clock.gpu() if "torch.cuda.graphs" in sys.modules else None
    return bool(gpu and gpu.is_current_stream_capturing())
