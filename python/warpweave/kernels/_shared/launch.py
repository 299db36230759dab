"""A launch as a value, which can be run on the GPU or compiled with none."""

from __future__ import annotations

from typing import Any, NamedTuple

from triton.backends.compiler import BaseBackend
from triton.compiler import ASTSource, make_backend
from triton.experimental.gluon._runtime import GluonASTSource
from triton.runtime.jit import create_function_from_signature


class Launch(NamedTuple):
    kernel: Any
    grid: tuple[int, ...]
    args: tuple[Any, ...]  # one for each parameter, constants too
    options: dict[str, Any]

    def run(self) -> Any:
        return self.kernel[self.grid](*self.args, **self.options)

    def specialize(self, target: Any) -> tuple[Any, dict[str, Any]]:
        """The source and options for that target, as Triton's own binder picks them."""
        kernel, backend = self.kernel, make_backend(target)
        # AMD's would ask PyTorch whether each tensor is under 2 GB, and then hold the kernel to that.
        backend.get_tensor_specialization = BaseBackend.get_tensor_specialization
        bind = create_function_from_signature(kernel.signature, kernel.params, backend)
        options, *typing = kernel._pack_args(backend, self.options, *bind(*self.args, **self.options))
        return (GluonASTSource if kernel.is_gluon() else ASTSource)(kernel, *typing), vars(options)
