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

from .. import _settings
from .._compat import tlx_alias
from .._compat.availability import is_unchanged, passes_can_run
from .._compat.build_id import cache_key
from .._compat.patches import PYTORCH, first_problem
from .._compiler import schedules
from .._compiler.plans import PLAN
from .._runtime import origins
from .._settings import OFF, Settings
from .._wheel import triton_is_patched
from .launchers import attach_note

TESTED = ("2.10", "2.11", "2.12", "2.13", "2.14", "2.15", "2.16")
_GEMMS = ("mm", "addmm", "bmm")

# The settings of the graph that this thread is compiling.
_pinned: ContextVar[Settings | None] = ContextVar("warpweave_graph", default=None)


def is_compiling() -> bool:
    return _pinned.get() is not None


def _graph_settings() -> Settings:
    return _pinned.get() or _usable_settings()


def _salt() -> str:
    """What of warpweave the graph's kernels depend on."""
    settings = _graph_settings()
    return f"{settings.text}-{_settings.is_forced():d}-{cache_key()}" if settings.passes else ""


def _usable_settings() -> Settings:
    settings = _settings.current
    if not settings.passes or not passes_can_run(settings.strict):
        return OFF
    usable = is_unchanged(_pytorch_problem(), "Inductor's kernels compile as usual.", settings.strict)
    return settings if usable else OFF


@functools.cache
def _pytorch_problem() -> str | None:
    return first_problem(PYTORCH)


def _pytorch_release() -> str:
    return ".".join(sys.modules["torch"].__version__.split(".")[:2])


def _call_with(variable: ContextVar[Any], value: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    token = variable.set(value)
    try:
        return function(*args, **kwargs)
    finally:
        variable.reset(token)


def _compile_graph(stock: Any, model: Any, inputs: Any, inner_compile: Any, *args: Any, **kwargs: Any) -> Any:
    """The backward graph is compiled at its first use, but cached under the forward's key, so it is pinned too."""
    settings = _graph_settings()
    if settings.passes or _pytorch_release() in TESTED:
        _recompile_on_switch()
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


def _generate_code(stock: Any, graph: Any, inputs: Any, inputs_to_check: Any, *region: Any, **options: Any) -> Any:
    """Overrules TORCHINDUCTOR_FX_COMPILE_MODE, whose other process would write its own settings into the kernels."""
    module = sys.modules[stock.__module__]
    children_are_on = triton_is_patched() or _settings.from_environment(os.environ).passes
    if not (_salt() or (children_are_on and not _pytorch_problem())) or module.fx_compile_mode.name == "NORMAL":
        return stock(graph, inputs, inputs_to_check, *region, **options)
    scheme = module._InProcessFxCompile()
    scheme.compile_region_name = region[0] if region else None
    return scheme.codegen_and_compile(graph, inputs, inputs_to_check, options)


def _kernel_imports(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Loads warpweave wherever the kernel's source is run.

    Inductor tries once to import the TLX of Meta's fork, and from then on puts that import into every kernel. Were it
    to find ours, a process with the passes off could not load the kernels, not even those that are filed as stock's.
    """
    imports = _call_with(tlx_alias.hidden, True, stock, *args, **kwargs)
    if tlx_alias.is_aliased():
        imports = "".join(line for line in imports.splitlines(keepends=True) if ".extra.tlx" not in line)
    return f"{imports}import warpweave\n" if _graph_settings().passes else imports


def _users_source(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Inductor copies the source of a user's kernel, into its module and into the graph's keys, but not its imports."""
    source = stock(*args, **kwargs)
    if tlx_alias.is_loaded() and re.search(r"\btlx\.", source):
        return f"{source}\nimport warpweave.tlx as tlx  # {cache_key()}\n"
    return source


def _users_outputs(stock: Any, kernel: Any, arguments: Any, *args: Any) -> Any:
    """PyTorch cannot analyse a TLX kernel. 2.10 then finds that it writes none of Inductor's buffers, and drops it."""
    written = stock(kernel, arguments, *args)
    if tlx_alias.is_loaded() and _pytorch_release() == "2.10" and not written:
        from torch._inductor.ir import TensorBox

        return [name for name, value in arguments.items() if isinstance(value, TensorBox)]
    return written


def _kernel_metadata(stock: Any, *args: Any, **kwargs: Any) -> Any:
    metadata, salt = stock(*args, **kwargs), _salt()
    return {**metadata, "warpweave": _graph_settings().text, "warpweave_key": salt} if salt else metadata


def _compile_options(stock: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Only the source counts, not this process's settings: it may be a worker, or be tuning an older kernel."""
    options = stock(tuner, *args, **kwargs)
    if settings := _named_settings(tuner):
        options = {**options, "warpweave": settings}
        if schedule := tuner.inductor_meta.get(schedules.OPTION):  # A twin's.
            options[schedules.OPTION] = schedule
    return {**options, "ctas_per_cga": (_cluster(tuner), 1, 1)} if _cluster(tuner) else options


def _named_settings(tuner: Any) -> str | None:
    """What the kernel's source says, if it was written with the passes on."""
    settings: str | None = (getattr(tuner, "inductor_meta", None) or {}).get("warpweave")
    return settings


def _cluster(tuner: Any) -> int:
    """The CTAs in a cluster of our template, or 0 for any other kernel."""
    return int(tuner.inductor_meta.get("config_args", {}).get("WARPWEAVE_CLUSTER", 0)) if _named_settings(tuner) else 0


def _compile_kernel(stock: Any, tuner: Any, config: Any, **kwargs: Any) -> Any:
    if not _named_settings(tuner):
        return stock(tuner, config, **kwargs)
    with origins.diverted() as kernels:
        result = _compile_to_fit(stock, tuner, config, **kwargs)
    if not kernels:  # The passes cannot attach themselves in this process.
        return result
    if hasattr(kernels[-1].metadata, PLAN):  # The static launcher applies none.
        through_triton = sys.modules[stock.__module__].TritonCompileResult
        result = through_triton(kernels[-1], result.config, result.compile_meta, result.inductor_meta)
    attach_note(result, kernels[-1])
    if schedules.OPTION in tuner.inductor_meta:
        tuner.warpweave_kernel = kernels[-1]
    return result


def _compile_to_fit(stock: Any, tuner: Any, config: Any, **kwargs: Any) -> Any:
    """Our template gives up stages if its epilogue needs their shared memory, as one that transposes may."""
    result = stock(tuner, config, **kwargs)
    if _cluster(tuner):
        from ..kernels._shared.operands import MOST_SHARED_BYTES

        while config.num_stages > 2 and getattr(result.kernel, "metadata", result.kernel).shared > MOST_SHARED_BYTES:
            config = copy.copy(config)
            config.num_stages -= 1
            result = stock(tuner, config, **kwargs)
    return result


def _choices(stock: Any, handler: Any, kernel_inputs: Any, templates: Any, op_name: str, *args: Any, **kw: Any) -> Any:
    """Our GEMM competes wherever Inductor's own plain template does, on a Hopper GPU."""
    competes = "warp-pipeline" in _graph_settings().passes and op_name in _GEMMS
    if competes and (rivals := [at for at, each in enumerate(templates) if each.uid in ("triton::mm", "triton::bmm")]):
        from torch._inductor.runtime.hints import DeviceProperties

        device = DeviceProperties.create(kernel_inputs.device())
        if (device.type, device.cc) == ("cuda", 90):
            from .gemm_template import TEMPLATE

            # Choices are timed in order, and a GPU that has run twenty of them is throttled.
            templates = [*templates[: rivals[0]], TEMPLATE, *templates[rivals[0] :]]
    return stock(handler, kernel_inputs, templates, op_name, *args, **kw)


def _can_fuse(stock: Any, scheduler: Any, first: Any, second: Any, shared_data_score: int) -> Any:
    """PyTorch 2.11 sees no shared data if a GEMM's epilogue has more dimensions, as a batch of sequences does.

    The score is only a heuristic: the scheduler goes on to check that the fusion is legal.
    """
    if "warp-pipeline" in _graph_settings().passes and not shared_data_score and first.is_template():
        operators = {getattr(origin.target, "_opname", None) for origin in first.get_template_node().get_origins()}
        if operators.intersection(_GEMMS):
            shared_data_score = len(first.get_buffer_names() & second.read_writes.buffer_names())
    return stock(scheduler, first, second, shared_data_score)


def _graph_key(stock: Any, details: Any, *args: Any, **kwargs: Any) -> None:
    """The keys of the FX graph cache and of AOTAutograd's are both digests of these attributes."""
    stock(details, *args, **kwargs)
    if salt := _salt():
        details.warpweave = salt


def _template_key(stock: Any, *args: Any, **kwargs: Any) -> Any:
    key, salt = stock(*args, **kwargs), _salt()
    return key + salt if key and salt else key


def _timings(stock: Any, cache: Any, choices: Any, op: str, inputs: str, *args: Any, **kwargs: Any) -> Any:
    """A choice that is a whole subgraph, such as a split-K GEMM, is not named after its kernels' sources."""
    salt = _salt()
    return stock(cache, choices, op, inputs + salt if salt else inputs, *args, **kwargs)


WRAPPERS: dict[str, Callable[..., Any]] = {
    "compile graph": _compile_graph,
    "generate code": _generate_code,
    "kernel imports": _kernel_imports,
    "kernel metadata": _kernel_metadata,
    "user's source": _users_source,
    "user's outputs": _users_outputs,
    "choices": _choices,
    "can fuse": _can_fuse,
    "compile options": _compile_options,
    "compile kernel": _compile_kernel,
    "graph key": _graph_key,
    "timings": _timings,
    "template key": _template_key,
}
