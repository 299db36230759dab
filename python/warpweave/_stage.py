"""`with warpweave.warp_pipeline_stage(...)`, for `triton.jit` and Gluon kernels."""

from __future__ import annotations

from typing import Any

from triton.compiler.errors import CompilationError

from . import _settings

ARCHITECTURES = ("gfx942", "gfx950", "gfx1250")
_PRIORITIES = range(4)


class StageError(CompilationError):  # type: ignore[misc]
    """A kernel misuses `warp_pipeline_stage`, or its stages have a race that no barrier can remove."""

    def __init__(self, message: str) -> None:
        super().__init__(None, None, message)

    def __str__(self) -> str:
        return str(self.error_message)

    def __reduce__(self) -> tuple[Any, ...]:
        return StageError, (self.error_message,)


class warp_pipeline_stage:
    """Marks one stage of a loop in an 8-wave AMD kernel. The two waves of each SIMD run one stage apart.

    `name` shows in reports and errors. `priority`, from 0 to 3, is the wave's priority on its SIMD during the stage.
    On other targets, and while `warp-pipeline` is off, the statement does nothing.
    """

    __triton_builtin__ = True

    def __init__(self, name: Any = "stage", *, priority: Any = None, _semantic: Any = None) -> None:
        if _semantic is None:
            raise RuntimeError("warp_pipeline_stage can only be used in a `with` statement of a kernel")
        self._name, self._priority = (getattr(value, "value", value) for value in (name, priority))
        if not isinstance(self._name, str):
            raise TypeError(f"a stage's name must be a string, not {self._name}")
        if self._priority is not None and (type(self._priority) is not int or self._priority not in _PRIORITIES):
            raise ValueError(f"a stage's priority must be a constant from 0 to 3, not {self._priority}")
        self._builder = _semantic.builder

    def __enter__(self) -> None:
        if marker := self._mark():
            marker.set_attr("ww.stage", self._builder.get_string_attr(self._name))
            if self._priority is not None:
                marker.set_attr("ww.priority", self._builder.get_int32_attr(self._priority))

    def __exit__(self, *_: object) -> None:
        self._mark()

    def _mark(self) -> Any:
        """An op that keeps its place among the others, and lowers to no instruction."""
        builder, options = self._builder, self._builder.options
        passes = _settings.resolve(getattr(options, "warpweave", None), _settings.OFF).passes
        if "warp-pipeline" not in passes or options.arch not in ARCHITECTURES:
            return None
        marker = builder.create_inline_asm("", "=v", [], [builder.get_int32_ty()], False, 1).get_result(0)
        marker.set_attr("ww.depth", builder.get_int32_attr(_depth(builder.get_insertion_block().get_parent())))
        return marker


def _depth(region: Any) -> int:
    """How many loops and branches of its function lie around a region."""
    depth = 0
    while region := region.get_parent_region():
        depth += 1
    return depth - 1  # the module's region
