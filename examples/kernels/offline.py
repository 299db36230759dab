"""Compiles the examples for sm_90 with neither a GPU nor torch."""

from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from .catalog import VARIANTS
from .problem import Config, Launch

HOPPER = GPUTarget("cuda", 90, 32)


def specialize(launch: Launch, **options: Any) -> tuple[Any, dict[str, Any]]:
    """The source and options that running `launch` would compile.

    Triton's own binder picks the types, divisibilities and constants, so a later launch finds the result on disk.
    """
    kernel, backend = launch.kernel, make_backend(HOPPER)
    kwargs = {**launch.kwargs, **options}
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    parsed, signature, constants, attributes = kernel._pack_args(backend, kwargs, *bind(*launch.args, **kwargs))
    return ASTSource(kernel, signature, constants, attributes), vars(parsed)


def compile_launch(launch: Launch, **options: Any) -> Any:
    """The `CompiledKernel` of `launch`, whose tensors may be `Spec`s."""
    source, parsed = specialize(launch, **options)
    return triton.compile(source, target=HOPPER, options=parsed)


def compile_variant(name: str, config: Config | None = None, **options: Any) -> Any:
    """The `CompiledKernel` of a named variant. `options` are a launch's: `num_stages=2`, `warpweave=False`."""
    if name not in VARIANTS:
        raise ValueError(f"no variant is named {name!r}; choose from {', '.join(VARIANTS)}")
    problem, usual = VARIANTS[name]
    return compile_launch(problem.launch(problem.specs(), config or usual), **options)
