"""Values that an op may not simply use, and where the undefined ones came from."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from ..errors import UndefinedValueError
from ..sync.warps import Site

DEFINED = np.uint8(0)
# In the tags of a memory's bytes. A read turns it into an origin of its own.
NEVER_WRITTEN = 255


class Held:
    def __init__(self, value: Any) -> None:
        self.value = value


class Pending(Held):
    """The result of an asynchronous instruction."""

    def use(self, partition: Any) -> None:
        """Called before the partition's current op reads the value."""
        raise NotImplementedError


class Undefined(Held):
    """Kernels compute on elements that they then drop, so an undefined one is a fault only once it has an effect.

    `tags` has the number of each element's origin, or 0.
    """

    def __init__(self, value: Any, tags: Any) -> None:
        super().__init__(value)
        self.tags = tags


def unwrap(value: Any) -> tuple[Any, Any]:
    """The plain value and its tags."""
    return (value.value, value.tags) if isinstance(value, Undefined) else (value, DEFINED)


def spoil(value: Any, tags: Any) -> Any:
    if not tags.any():
        return value
    if isinstance(value, Pending):
        value.value = spoil(value.value, tags)
        return value
    if isinstance(value, Undefined):
        value, tags = value.value, np.maximum(tags, value.tags)
    return Undefined(value, np.broadcast_to(tags, np.shape(value)))


class _Origin(NamedTuple):
    explain: Callable[[], str]
    is_tame: bool


class Origins:
    """The ops of a launch that have made undefined values. Each is reported as of the last telling time."""

    def __init__(self) -> None:
        self._tags: dict[Hashable, int] = {}
        self._origins: dict[int, _Origin] = {}

    def tag(
        self, site: Site, kind: str, explain: Callable[[], str], is_tame: bool = False, is_telling: bool = True
    ) -> np.uint8:
        """A tame value is a definite one on the hardware. To load through it is no worse than to use it."""
        if site.op.is_intended:
            return DEFINED
        tag = self._tags.setdefault((site.op, kind), min(len(self._tags) + 1, NEVER_WRITTEN - 1))
        if is_telling or tag not in self._origins:
            self._origins[tag] = _Origin(explain, is_tame)
        return np.uint8(tag)

    def check(self, tags: Any, site: Site, allow_tame: bool = False) -> None:
        """The op at `site` has an effect that depends on elements with these tags."""
        if not tags.any() or site.op.is_intended:
            return
        for tag in np.unique(tags):
            if tag and not (allow_tame and self._origins[tag].is_tame):
                raise UndefinedValueError(self._origins[tag].explain() + site.explain(f"{site.op.name} uses that"))

    def require(self, value: Any, site: Site, where: Any = np.True_) -> Any:
        """The plain value, which must be defined `where` it has an effect."""
        if not isinstance(value, Undefined):
            return value
        self.check(value.tags * where, site)
        return value.value
