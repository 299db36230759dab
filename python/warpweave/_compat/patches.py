"""Every function of Triton and PyTorch that warpweave patches, with the parameters that it expects.

A function that is missing, or has other parameters, is left alone. What needs its group then stays off.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any


class Function:
    """`forms` are its path in `module` and its parameters, as the supported releases have them.

    `(...)` stands for any parameters, where the patch only passes them on.
    """

    def __init__(self, module: str, *forms: str) -> None:
        self.module, self.forms = module, forms

    def __repr__(self) -> str:
        return f"{self.module}.{self.forms[0].partition('(')[0]}"

    def problem(self) -> str | None:
        """Why it cannot be patched. This imports its module."""
        try:
            found = self._find()
        except ImportError:
            found = None
        if found is None:
            return f"{self} is missing"
        form = found[2]
        if form in self.forms or f"{form.partition('(')[0]}(...)" in self.forms:
            return None
        expected = " or ".join(f"({known.partition('(')[2]}" for known in self.forms)
        return f"{self} takes ({form.partition('(')[2]}, where warpweave expects {expected}"

    def patch(self, wrap: Callable[[Any], Any]) -> None:
        """Replaces the function by `wrap(function)`, unless it has a `problem`."""
        if self.problem() or not (found := self._find()):
            return
        import inspect

        owner, name, _ = found
        stock = inspect.getattr_static(owner, name)
        if isinstance(stock, (classmethod, staticmethod)):
            setattr(owner, name, type(stock)(wrap(stock.__func__)))
        else:
            setattr(owner, name, wrap(stock))

    def _find(self) -> tuple[Any, str, str] | None:
        """The function's owner, its name there, and its form."""
        import inspect  # Slow to import, and `WARPWEAVE=1` loads this module into programs that never use Triton.

        module = sys.modules.get(self.module) or importlib.import_module(self.module)
        for path in dict.fromkeys(form.partition("(")[0] for form in self.forms):
            holder, _, name = path.rpartition(".")
            owner = getattr(module, holder, None) if holder else module
            if owner is not None and (function := inspect.getattr_static(owner, name, None)) is not None:
                return owner, name, path + _parameters(getattr(function, "__func__", function))
        return None


def _parameters(function: Any) -> str:
    """Without their defaults and annotations."""
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return "(?)"
    return str(inspect.Signature([inspect.Parameter(each.name, each.kind) for each in parameters]))


def first_problem(group: dict[str, Function]) -> str | None:
    return next(filter(None, (function.problem() for function in group.values())), None)


BACKENDS = _AMD, _NVIDIA = "triton.backends.amd.compiler", "triton.backends.nvidia.compiler"
_AUTOTUNER, _COMPILER, _JIT = "triton.runtime.autotuner", "triton.compiler.compiler", "triton.runtime.jit"

# What the passes need.
TRITON = {
    "cuda options": Function(_NVIDIA, "CUDABackend.parse_options(self, opts)"),
    "cuda stages": Function(_NVIDIA, "CUDABackend.add_stages(self, stages, options, language)"),
    "hip options": Function(_AMD, "HIPBackend.parse_options(self, opts)"),
    "hip stages": Function(_AMD, "HIPBackend.add_stages(self, stages, options, language)"),
    "disk cache": Function(_COMPILER, "get_cache_manager(key)"),
    "compiled kernel": Function(_COMPILER, "CompiledKernel.__init__(self, src, metadata_group, hash)"),
    "launch key": Function(_JIT, "compute_cache_key(kernel_key_cache, specialization, options)"),
    "launch compile": Function(
        _JIT, "JITFunction._do_compile(self, key, signature, device, constexprs, options, attrs, warmup)"
    ),
    "autotuner launcher": Function(_AUTOTUNER, "Autotuner.__getitem__(self, grid)"),
    "autotuner run": Function(_AUTOTUNER, "Autotuner.run(self, *args, **kwargs)"),
    "autotuner cache": Function(_AUTOTUNER, "Autotuner.check_disk_cache(self, tuning_key, configs, bench_fn)"),
    "config hash": Function(_AUTOTUNER, "Config.__hash__(self)"),
}

# What the tuning mode needs besides.
TUNING = {
    "launch": Function(_JIT, "JITFunction.run(self, *args, grid, warmup, **kwargs)"),
    "benchmark": Function(_AUTOTUNER, "Autotuner._bench(self, *args, config, **meta)"),
    "compile key": Function(_COMPILER, "get_cache_key(src, backend, backend_options, env_vars)"),
    "load": Function(_COMPILER, "CompiledKernel._init_handles(self)"),
}

# What `--report` needs.
REPORT = {"compiled kernel": TRITON["compiled kernel"], "load": TUNING["load"]}

# What TLX needs besides. It also wraps each backend's `parse_options` once more.
TLX = {
    "with": Function("triton.compiler.code_generator", "CodeGenerator.visit_With(self, node)"),
    "reference": Function(_JIT, "DependenciesFinder.record_reference(self, val, var_dict, name)"),
    "load": TUNING["load"],
    "config": Function(
        _AUTOTUNER, "Config.__init__(self, kwargs, num_warps, num_stages, num_ctas, maxnreg, pre_hook, ir_override)"
    ),
    "config state": Function(_AUTOTUNER, "Config.__setstate__(self, state)"),
    "config options": Function(_AUTOTUNER, "Config.all_kwargs(self)"),
    "config text": Function(_AUTOTUNER, "Config.__str__(self)"),
}

# What the simulator's driver replaces while it is active, besides stand-ins for the GPU that take any arguments.
SIMULATOR = {"launch": TUNING["launch"], "autotuner cache": TRITON["autotuner cache"]}


def _inductor(module: str, *forms: str) -> Function:
    return Function(f"torch._inductor.{module}", *forms)


def _template_key(ahead: str, last: str) -> str:
    return (
        "GeneratedCodeCache.make_key(self, input_nodes, num_stages, num_warps, call_sizes, prefix_args, suffix_args, "
        f"epilogue_fn, epilogue_fn_hash, tma_store, {ahead}transpose_discontiguous_tensor_descriptors_override, "
        f"subgraphs, workspace_arg, layout, num_consumer_groups, num_buffers_warp_spec, kwargs, hint_override{last})"
    )


# What the passes need under `torch.compile`.
PYTORCH = {
    "compile graph": _inductor(
        "compile_fx",
        "_compile_fx_main(model_, example_inputs_, inner_compile, ignore_shape_env, *, get_decomp_fn, "
        "compile_region_name)",
        "_compile_fx_main(model_, example_inputs_, inner_compile, decompositions, ignore_shape_env)",
    ),
    "generate code": _inductor(
        "compile_fx",
        "fx_codegen_and_compile(gm, example_inputs, inputs_to_check, compile_region_name, **graph_kwargs)",
        "fx_codegen_and_compile(gm, example_inputs, inputs_to_check, **graph_kwargs)",
    ),
    "kernel imports": _inductor(
        "codegen.triton", "TritonKernel.gen_common_triton_imports(cls)", "gen_common_triton_imports()"
    ),
    "kernel metadata": _inductor(
        "codegen.triton", "TritonKernel.inductor_meta_common(cls)", "TritonKernel.inductor_meta_common()"
    ),
    "user's source": _inductor(
        "codegen.wrapper",
        "user_defined_triton_kernel_transitive_closure_source_code(kernel, epilogue_fusion)",
        "user_defined_triton_kernel_transitive_closure_source_code(kernel)",
    ),
    "user's outputs": Function(
        "torch._higher_order_ops.triton_kernel_wrap",
        "identify_accessed_tensors(kernel, kwargs, tma_descriptor_metadata)",
        "identify_mutated_tensors(kernel, kwargs, tma_descriptor_metadata)",
    ),
    "choices": _inductor(
        "choices", "InductorChoices.get_template_configs(self, kernel_inputs, templates, op_name, kwarg_overrides)"
    ),
    "can fuse": _inductor("choices", "InductorChoices.can_fuse(scheduler, node1, node2, shared_data_score)"),
    "compile options": _inductor(
        "runtime.triton_heuristics", "CachingAutotuner._create_compile_options(self, cfg, compile_meta)"
    ),
    "compile kernel": _inductor(
        "runtime.triton_heuristics",
        "CachingAutotuner._precompile_config(self, cfg, *, cc_override)",
        "CachingAutotuner._precompile_config(self, cfg)",
    ),
    "graph key": _inductor(
        "codecache", "FxGraphHashDetails.__init__(self, gm, example_inputs, fx_kwargs, inputs_to_check)"
    ),
    "template key": _inductor(
        "select_algorithm",
        _template_key("tma_load_for_template_epilogue, ", ", triton_meta"),
        _template_key("", ", triton_meta"),
        _template_key("", ""),
    ),
    "timings": _inductor("codecache", "PersistentCache.lookup(self, choices, op, inputs, benchmark, hint_override)"),
    "time choice": _inductor("autotune_process", "BenchmarkRequest.benchmark(self, *input_tensors, out)"),
    "bundle kernel": _inductor("triton_bundler", "TritonBundler.put(cls, kernel_hash, device)"),
    "bundle launcher": _inductor("triton_bundler", "TritonBundler.put_static_autotuner(cls, key, kernel)"),
    "embed kernel": _inductor("runtime.triton_heuristics", "CachingAutotuner.save_gpu_kernel(self, stream, launcher)"),
    "write file": _inductor("codecache", "write_atomic(path_, content, make_dirs, encode_utf_8)"),
    "store timings": _inductor("codecache", "CacheBase.update_local_cache(self, local_cache)"),
    "store config": _inductor(
        "runtime.autotune_cache",
        "AutotuneCache.save(self, config, time_taken_ns, found_by_coordesc, triton_cache_hash)",
    ),
    "store variant": _inductor("codegen.multi_kernel", "MultiKernelCall.store_cache(self)"),
    "store graph": _inductor(
        "codecache", "FxGraphCache._save_graph(key, compiled_graph, example_inputs, local, remote_cache)"
    ),
    "store autograd": Function(
        "torch._functorch._aot_autograd.autograd_cache", "AOTAutogradCache.save(key, entry, remote)"
    ),
}

# What the tuning mode and `--report` need of PyTorch. No other program's launches pay for these.
INDUCTOR_LAUNCH = {
    "launch": _inductor(
        "runtime.triton_heuristics", "CachingAutotuner.run(self, *args, stream, benchmark_run, **kwargs)"
    )
}
CUDA_GRAPHS = {
    name: Function("torch.cuda.graphs", f"CUDAGraph.{name}(...)") for name in ("capture_begin", "capture_end", "replay")
}
