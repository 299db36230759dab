"""Carries the settings through `torch.compile`. With the passes off, Inductor's sources and cache keys are stock's.

A graph's settings are read once, as its compile starts, and written into the source of each of its kernels. So they
travel to whichever process compiles the kernel, and they part every cache that is keyed by source. The caches that are
keyed by the graph instead get them in their keys.

The launchers need no help: each takes the warps and the shared memory from the compiled kernel's metadata.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from . import _settings, _tlx_alias
from ._availability import _warn_once, passes_can_run
from ._build_id import build_id
from ._on_import import when_imported
from ._settings import OFF, Settings
from ._wheel import triton_is_patched

TESTED = ("2.11", "2.13")


class _Graph(NamedTuple):
    """What of warpweave a graph's kernels depend on."""

    settings: Settings
    # Whether the user's own kernels may be written in TLX, which needs warpweave even with the passes off.
    has_tlx: bool

    @property
    def salt(self) -> str:
        if not self.settings.passes and not self.has_tlx:
            return ""
        return f"{self.settings.text}-{self.has_tlx:d}-{_settings.is_forced():d}-{build_id()}"


# The graph that this thread is compiling.
_pinned: ContextVar[_Graph | None] = ContextVar("warpweave_graph", default=None)

# What this PyTorch lacks, of the functions that are wrapped below.
_missing: list[str] = []


def install() -> None:
    """Wraps each function when PyTorch imports its module: a worker process loads only a few of them."""
    for module, name, wrapper in _WRAPPERS:
        module = f"torch._inductor.{module}"
        when_imported(module, functools.partial(_wrap, module, name, wrapper))


def _wrap(module: str, path: str, wrapper: Callable[..., Any]) -> None:
    holder, _, name = path.rpartition(".")
    owner = getattr(sys.modules[module], holder, None) if holder else sys.modules[module]
    found = getattr(owner, "__dict__", {}).get(name)
    if found is None:
        _missing.append(f"{module}.{path}")
        return
    kind = type(found) if isinstance(found, (classmethod, staticmethod)) else None
    stock = found.__func__ if kind else found

    @functools.wraps(stock)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    setattr(owner, name, kind(wrapped) if kind else wrapped)


def _graph() -> _Graph:
    return _pinned.get() or _Graph(_usable_settings(), _tlx_alias.is_loaded())


def _usable_settings() -> Settings:
    settings = _settings.current
    if not settings.passes or not passes_can_run(settings.strict):
        return OFF
    for module, _, _ in _WRAPPERS:  # So that `_missing` is complete.
        __import__(f"torch._inductor.{module}")
    if _missing:
        problem = f"warpweave does not know this PyTorch, which has no {_missing[0]}; it supports {', '.join(TESTED)}"
        if settings.strict:
            raise RuntimeError(problem)
        _warn_once(f"{problem}. Inductor's kernels compile as usual.")
        return OFF
    return settings


def _call_with(variable: ContextVar[Any], value: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    token = variable.set(value)
    try:
        return function(*args, **kwargs)
    finally:
        variable.reset(token)


def _compile_graph(stock: Any, model: Any, inputs: Any, inner_compile: Any, *args: Any, **kwargs: Any) -> Any:
    """The backward graph is compiled at its first use, but cached under the forward's key, so it is pinned too."""
    _recompile_on_switch()
    graph = _graph()
    pinned = functools.wraps(inner_compile)(functools.partial(_call_with, _pinned, graph, inner_compile))
    return _call_with(_pinned, graph, stock, model, inputs, pinned, *args, **kwargs)


def _recompile_on_switch() -> None:
    """Makes the settings one of Dynamo's guards for the frame that it is compiling, if there is one."""
    from torch._dynamo import symbolic_convert
    from torch._dynamo.guards import GuardBuilder
    from torch._dynamo.source import AttrSource

    frame = getattr(symbolic_convert.tls, "current_tx", None)
    if frame is not None and not frame.output.export:
        text = AttrSource(AttrSource(frame.import_source(_settings.__name__), "current"), "text")
        frame.output.guards.add(text.make_guard(GuardBuilder.EQUALS_MATCH))


def _generate_code(stock: Any, graph: Any, inputs: Any, inputs_to_check: Any, **options: Any) -> Any:
    """Overrules TORCHINDUCTOR_FX_COMPILE_MODE, whose other process would write its own settings into the kernels."""
    module = sys.modules[stock.__module__]
    children_are_on = triton_is_patched() or _settings.from_environment(os.environ).passes
    if module.fx_compile_mode.name == "NORMAL" or not (children_are_on or _graph().salt):
        return stock(graph, inputs, inputs_to_check, **options)
    scheme = module._InProcessFxCompile()
    scheme.compile_region_name = options.pop("compile_region_name", None)
    return scheme.codegen_and_compile(graph, inputs, inputs_to_check, options)


def _kernel_imports(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Loads warpweave wherever the kernel's source is run.

    Inductor tries once to import the TLX of Meta's fork, and from then on puts that import into every kernel. Were it
    to find ours, a process with the passes off could not load the kernels, not even those that are filed as stock's.
    """
    imports = _call_with(_tlx_alias.hidden, True, stock, *args, **kwargs)
    if _tlx_alias.is_aliased():
        imports = "".join(line for line in imports.splitlines(keepends=True) if ".extra.tlx" not in line)
    graph = _graph()
    if graph.has_tlx:
        return f"{imports}import warpweave.tlx as tlx\n"
    return f"{imports}import warpweave\n" if graph.settings.passes else imports


def _kernel_metadata(stock: Any, *args: Any, **kwargs: Any) -> Any:
    metadata, graph = stock(*args, **kwargs), _graph()
    return {**metadata, "warpweave": graph.settings.text, "warpweave_key": graph.salt} if graph.salt else metadata


def _compile_options(stock: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Only the source counts, not this process's settings: it may be a worker, or be tuning an older kernel."""
    return {**stock(tuner, *args, **kwargs), "warpweave": tuner.inductor_meta.get("warpweave", OFF.text)}


def _graph_key(stock: Any, details: Any, *args: Any, **kwargs: Any) -> None:
    """The keys of the FX graph cache and of AOTAutograd's are both digests of these attributes."""
    stock(details, *args, **kwargs)
    if salt := _graph().salt:
        details.warpweave = salt


def _template_key(stock: Any, *args: Any, **kwargs: Any) -> Any:
    key = stock(*args, **kwargs)
    return key and key + _graph().salt


def _timings(stock: Any, cache: Any, choices: Any, op: str, inputs: str, *args: Any, **kwargs: Any) -> Any:
    """A choice that is a whole subgraph, such as a split-K product, is not named after its kernels' sources."""
    return stock(cache, choices, op, inputs + _graph().salt, *args, **kwargs)


_WRAPPERS: tuple[tuple[str, str, Callable[..., Any]], ...] = (
    ("compile_fx", "_compile_fx_main", _compile_graph),
    ("compile_fx", "fx_codegen_and_compile", _generate_code),
    ("codegen.triton", "TritonKernel.gen_common_triton_imports", _kernel_imports),
    ("codegen.triton", "TritonKernel.inductor_meta_common", _kernel_metadata),
    ("runtime.triton_heuristics", "CachingAutotuner._create_compile_options", _compile_options),
    ("codecache", "FxGraphHashDetails.__init__", _graph_key),
    ("codecache", "PersistentCache.lookup", _timings),
    ("select_algorithm", "GeneratedCodeCache.make_key", _template_key),
)
