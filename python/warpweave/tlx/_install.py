"""What importing TLX changes in Triton's front end. Kernels that use none of it compile and cache as before."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

from .._compat import versions
from .._compat.availability import extension_problem, triton_problem
from .._compat.build_id import cache_key
from .._compat.patches import TLX, first_problem
from .._compiler.nvidia import tlx as bridge
from .._compiler.stages import Overlay
from ._tasks import trace_with


def install() -> None:
    if not versions.is_tested():
        raise ImportError(f"warpweave.tlx needs Triton {', '.join(versions.TESTED)}, not {versions.triton_version()}")
    if problem := extension_problem():
        raise ImportError(problem)
    if problem := triton_problem() or first_problem(TLX):
        raise ImportError(f"warpweave.tlx cannot attach itself: {problem}")
    TLX["with"].patch(_trace_tasks)
    TLX["reference"].patch(_key_kernels)
    TLX["load"].patch(_check_grids)
    _configure_clusters()
    bridge.accept_cluster_option()
    # The host code of kernels for Meta's fork asks a target this.
    GPUTarget.is_cuda_backend = lambda target: target.backend == "cuda"


def _trace_tasks(stock: Any) -> Callable[..., Any]:
    """Triton's own context managers cannot trace their body twice."""

    @functools.wraps(stock)
    def visit_with(self: Any, node: ast.With) -> None:
        if not trace_with(self, node):
            stock(self, node)

    return visit_with


def _key_kernels(stock: Any) -> Callable[..., Any]:
    """Puts this build into the cache key of each kernel that names something of TLX's."""

    @functools.wraps(stock)
    def record_reference(self: Any, val: Any, *args: Any, **kwargs: Any) -> Any:
        if callable(val) and str(getattr(val, "__module__", "")).startswith(f"{__package__}."):
            self.hasher.update(cache_key().encode())
        return stock(self, val, *args, **kwargs)

    return record_reference


def _configure_clusters() -> None:
    """Adds `ctas_per_cga` to `triton.Config`."""
    config, name = triton.Config, bridge.CLUSTER_OPTION
    stock_init, stock_setstate = config.__init__, config.__setstate__
    stock_kwargs, stock_str = config.all_kwargs, config.__str__

    @functools.wraps(stock_init)
    def init(self: Any, *args: Any, ctas_per_cga: Any = None, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        if ctas_per_cga is not None:
            self.ctas_per_cga = bridge.parse_cluster_shape(ctas_per_cga)

    @functools.wraps(stock_setstate)
    def setstate(self: Any, state: dict[str, Any]) -> None:
        stock_setstate(self, state)
        if state.get(name):
            self.ctas_per_cga = tuple(state[name])

    @functools.wraps(stock_kwargs)
    def all_kwargs(self: Any) -> dict[str, Any]:
        return {**stock_kwargs(self), **({name: self.ctas_per_cga} if self.ctas_per_cga else {})}

    @functools.wraps(stock_str)
    def to_str(self: Any) -> str:
        return str(stock_str(self)) + (f", {name}: {self.ctas_per_cga}" if self.ctas_per_cga else "")

    config.ctas_per_cga = None
    config.__init__, config.__setstate__, config.all_kwargs, config.__str__ = init, setstate, all_kwargs, to_str


def _check_grids(stock: Any) -> Callable[..., Any]:
    """The driver would say only that the cluster is misconfigured. Other kernels' launches pay nothing for this."""

    @functools.wraps(stock)
    def init_handles(self: Any) -> None:
        is_new = self._run is None
        stock(self)
        if is_new and (shape := bridge.cluster_shape(self.metadata)) != (1, 1, 1):
            self._run = _ClusterLauncher(self._run, shape)

    return init_handles


class _ClusterLauncher(Overlay):
    def __init__(self, launcher: Any, shape: tuple[int, ...]) -> None:
        super().__init__(launcher)
        self._shape = shape

    def __call__(self, x: int, y: int, z: int, *args: Any) -> Any:
        if x % self._shape[0] or y % self._shape[1] or z % self._shape[2]:
            bridge.check_cluster_grid((x, y, z), self._shape)
        return self._target(x, y, z, *args)
