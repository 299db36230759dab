"""Which passes run, and how failures are treated: the value, its spellings, and the one in force."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

PASSES = ("warp-pipeline", "membar", "in-thread-swap")

NUMERICS = ("exact", "fast")
NUMERICS_OPTION = "warpweave_numerics"

REPORT_VARIABLE = "WARPWEAVE_REPORT_FOLDER"

_YES = ("1", "true", "on", "yes")
_NO = ("", "0", "false", "off", "no")
_STRICT = ";strict="
_FAST = ";fast"


class Settings(NamedTuple):
    passes: frozenset[str] = frozenset()
    strict: bool = False
    # Whether launches choose among schedules. It changes no compiled kernel, and so is no part of `text`.
    tune: bool = False
    numerics: str = "exact"

    @property
    def is_fast(self) -> bool:
        return self.numerics == "fast"

    @property
    def text(self) -> str:
        """The spelling kept in options, metadata and cache keys. `resolve` reads it back, whatever is in force."""
        if not self.passes:
            return "off"
        names = ",".join(name for name in PASSES if name in self.passes)
        return f"{names}{_FAST * self.is_fast}{_STRICT}{self.strict:d}"


OFF = Settings()


def parse_passes(value: object) -> frozenset[str]:
    """Reads a switch, a comma-separated string or a collection of pass names."""
    if isinstance(value, bool):
        return frozenset(PASSES if value else ())
    if isinstance(value, str):
        word = value.strip().lower()
        if word in _YES or word in _NO:
            return parse_passes(word in _YES)
        value = [name.strip() for name in value.split(",") if name.strip()]
    if not isinstance(value, Iterable) or isinstance(value, (bytes, Mapping)):
        raise TypeError(f"warpweave takes True, False or a list of pass names, not {value!r}")
    names = list(value)
    for name in names:
        if name not in PASSES:
            raise ValueError(f"unknown warpweave pass {name!r}; the passes are {', '.join(PASSES)}")
    return frozenset(names)


def parse_numerics(name: str, value: object) -> str:
    if not isinstance(value, str) or value not in NUMERICS:
        raise ValueError(f"{name} takes {' or '.join(map(repr, NUMERICS))}, not {value!r}")
    return value


def from_arguments(passes: object, strict: object, tune: object, numerics: object) -> Settings:
    names = parse_passes(True if passes is None else passes)
    return Settings(names, flag("strict", strict), flag("tune", tune), parse_numerics("numerics", numerics))


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} takes True or False, not {value!r}")
    return value


def from_environment(environ: Mapping[str, str]) -> Settings:
    value = environ.get("WARPWEAVE", "")
    try:
        passes = parse_passes(value)
    except ValueError as error:
        raise ValueError(f"WARPWEAVE={value!r} is not 0, 1 or a comma-separated list of passes: {error}") from None
    numerics = parse_numerics("WARPWEAVE_NUMERICS", environ.get("WARPWEAVE_NUMERICS", "").strip().lower() or "exact")
    return Settings(passes, _variable(environ, "WARPWEAVE_STRICT"), _variable(environ, "WARPWEAVE_TUNE"), numerics)


def _variable(environ: Mapping[str, str], name: str) -> bool:
    value = environ.get(name, "")
    if value.strip().lower() not in _YES + _NO:
        raise ValueError(f"{name}={value!r} is not 0 or 1")
    return value.strip().lower() in _YES


def is_forced() -> bool:
    """Whether `warp-pipeline` rewrites kernels even where that would not pay. Tests need that for small kernels."""
    return os.environ.get("WARPWEAVE_FORCE") == "1"


def report_folder() -> str | None:
    """Where each process of a program under `--report` keeps its counts."""
    return os.environ.get(REPORT_VARIABLE) or None


def resolve(option: object, ambient: Settings) -> Settings:
    """The settings of a kernel whose `warpweave` compile option is `option` (None: not given)."""
    if option is None:
        return ambient
    if isinstance(option, str) and option.endswith((f"{_STRICT}0", f"{_STRICT}1")):
        names, _, strict = option.rpartition(_STRICT)
        numerics = "fast" if names.endswith(_FAST) else "exact"
        return Settings(parse_passes(names.removesuffix(_FAST)), strict == "1", numerics=numerics)
    if isinstance(option, Iterator):
        # A launch reads its options more than once.
        raise TypeError(f"warpweave takes True, False or a list of pass names, not {option!r}")
    return Settings(parse_passes(option), ambient.strict, numerics=ambient.numerics)


def of_options(options: Mapping[str, object], ambient: Settings) -> Settings:
    """The settings of a kernel with these compile options."""
    settings = resolve(options.get("warpweave"), ambient)
    if (numerics := options.get(NUMERICS_OPTION)) is None:
        return settings
    return settings._replace(numerics=parse_numerics(NUMERICS_OPTION, numerics))


# The settings in force. Launches read this without a lock, so each reads it once.
current = OFF

# The process's own settings, then those of each open `with` block, oldest first. A block removes its own entry rather
# than restoring a saved value, so blocks of different threads may close in any order.
_scopes: dict[object, Settings] = {None: OFF}
_lock = threading.RLock()


def _publish() -> None:
    global current
    current = next(reversed(_scopes.values()))


def start_with(settings: Settings) -> None:
    """Changes the process's own settings, whatever blocks are open."""
    with _lock:
        _scopes[None] = settings
        _publish()


def replace(settings: Settings) -> None:
    """Changes the settings of the innermost scope."""
    with _lock:
        _scopes[next(reversed(_scopes))] = settings
        _publish()


@contextlib.contextmanager
def scope(settings: Settings) -> Iterator[None]:
    token = object()
    with _lock:
        _scopes[token] = settings
        _publish()
    try:
        yield
    finally:
        with _lock:
            del _scopes[token]
            _publish()
