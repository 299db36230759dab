"""Carries the settings through `torch.compile`. With the passes off, Inductor's sources and cache keys are stock's.

A graph's settings are read once, as its compile starts, and written into the source of each of its kernels. So they
travel to whichever process compiles the kernel, and they part every cache that is keyed by source. The caches that are
keyed by the graph instead get them in their keys.

The launchers need no help: each takes the warps and the shared memory from the compiled kernel's metadata.
"""

from __future__ import annotations

import copy
import functools
import os
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .. import _settings, _tlx_alias
from .._availability import _warn_once, passes_can_run
from .._build_id import build_id
from .._on_import import when_imported
from .._settings import OFF, Settings
from .._wheel import triton_is_patched

TESTED = ("2.11", "2.13")
_PRODUCTS = ("mm", "addmm", "bmm")

# The settings of the graph that this thread is compiling.
_pinned: ContextVar[Settings | None] = ContextVar("warpweave_graph", default=None)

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


def _graph_settings() -> Settings:
    return _pinned.get() or _usable_settings()


def _salt() -> str:
    """What of warpweave the graph's kernels depend on."""
    settings = _graph_settings()
    return f"{settings.text}-{_settings.is_forced():d}-{build_id()}" if settings.passes else ""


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
    settings = _graph_settings()
    pinned = functools.wraps(inner_compile)(functools.partial(_call_with, _pinned, settings, inner_compile))
    return _call_with(_pinned, settings, stock, model, inputs, pinned, *args, **kwargs)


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
    if module.fx_compile_mode.name == "NORMAL" or not (children_are_on or _salt()):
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
    return f"{imports}import warpweave\n" if _graph_settings().passes else imports


def _users_source(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Inductor copies the source of a user's kernel, into its module and into the graph's keys, but not its imports."""
    source = stock(*args, **kwargs)
    if _tlx_alias.is_loaded() and re.search(r"\btlx\.", source):
        return f"{source}\nimport warpweave.tlx as tlx  # {build_id()}\n"
    return source


def _kernel_metadata(stock: Any, *args: Any, **kwargs: Any) -> Any:
    metadata, salt = stock(*args, **kwargs), _salt()
    return {**metadata, "warpweave": _graph_settings().text, "warpweave_key": salt} if salt else metadata


def _compile_options(stock: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Only the source counts, not this process's settings: it may be a worker, or be tuning an older kernel."""
    options = {**stock(tuner, *args, **kwargs), "warpweave": tuner.inductor_meta.get("warpweave", OFF.text)}
    return {**options, "ctas_per_cga": (_cluster(tuner), 1, 1)} if _cluster(tuner) else options


def _cluster(tuner: Any) -> int:
    """The CTAs in a cluster of our template, or 0 for any other kernel."""
    return int(tuner.inductor_meta.get("config_args", {}).get("WARPWEAVE_CLUSTER", 0))


def _compile_kernel(stock: Any, tuner: Any, config: Any) -> Any:
    """Our template gives up stages if its epilogue needs their shared memory, as one that transposes may."""
    result = stock(tuner, config)
    if _cluster(tuner):
        from ..kernels._operands import MOST_SHARED_BYTES

        while config.num_stages > 2 and getattr(result.kernel, "metadata", result.kernel).shared > MOST_SHARED_BYTES:
            config = copy.copy(config)
            config.num_stages -= 1
            result = stock(tuner, config)
    return result


def _choices(stock: Any, handler: Any, kernel_inputs: Any, templates: Any, op_name: str, *args: Any, **kw: Any) -> Any:
    """Our product competes wherever Inductor's own plain template does, on a Hopper GPU."""
    rivals = [at for at, template in enumerate(templates) if template.uid in ("triton::mm", "triton::bmm")]
    if rivals and op_name in _PRODUCTS and "warp-pipeline" in _graph_settings().passes:
        from torch._inductor.runtime.hints import DeviceProperties

        device = DeviceProperties.create(kernel_inputs.device())
        if (device.type, device.cc) == ("cuda", 90):
            from .gemm_template import TEMPLATE

            # Choices are timed in order, and a GPU that has run twenty of them is throttled.
            templates = [*templates[: rivals[0]], TEMPLATE, *templates[rivals[0] :]]
    return stock(handler, kernel_inputs, templates, op_name, *args, **kw)


def _can_fuse(stock: Any, scheduler: Any, first: Any, second: Any, shared_data_score: int) -> Any:
    """PyTorch 2.11 sees no shared data if a product's epilogue has more dimensions, as a batch of sequences does.

    The score is only a heuristic: the scheduler goes on to check that the fusion is legal.
    """
    if not shared_data_score and first.is_template() and "warp-pipeline" in _graph_settings().passes:
        operators = {getattr(origin.target, "_opname", None) for origin in first.get_template_node().get_origins()}
        if operators.intersection(_PRODUCTS):
            shared_data_score = len(first.get_buffer_names() & second.read_writes.buffer_names())
    return stock(scheduler, first, second, shared_data_score)


def _graph_key(stock: Any, details: Any, *args: Any, **kwargs: Any) -> None:
    """The keys of the FX graph cache and of AOTAutograd's are both digests of these attributes."""
    stock(details, *args, **kwargs)
    if salt := _salt():
        details.warpweave = salt


def _template_key(stock: Any, *args: Any, **kwargs: Any) -> Any:
    key = stock(*args, **kwargs)
    return key and key + _salt()


def _timings(stock: Any, cache: Any, choices: Any, op: str, inputs: str, *args: Any, **kwargs: Any) -> Any:
    """A choice that is a whole subgraph, such as a split-K product, is not named after its kernels' sources."""
    return stock(cache, choices, op, inputs + _salt(), *args, **kwargs)


_WRAPPERS: tuple[tuple[str, str, Callable[..., Any]], ...] = (
    ("compile_fx", "_compile_fx_main", _compile_graph),
    ("compile_fx", "fx_codegen_and_compile", _generate_code),
    ("codegen.triton", "TritonKernel.gen_common_triton_imports", _kernel_imports),
    ("codegen.triton", "TritonKernel.inductor_meta_common", _kernel_metadata),
    ("codegen.wrapper", "user_defined_triton_kernel_transitive_closure_source_code", _users_source),
    ("choices", "InductorChoices.get_template_configs", _choices),
    ("choices", "InductorChoices.can_fuse", _can_fuse),
    ("runtime.triton_heuristics", "CachingAutotuner._create_compile_options", _compile_options),
    ("runtime.triton_heuristics", "CachingAutotuner._precompile_config", _compile_kernel),
    ("codecache", "FxGraphHashDetails.__init__", _graph_key),
    ("codecache", "PersistentCache.lookup", _timings),
    ("select_algorithm", "GeneratedCodeCache.make_key", _template_key),
)
