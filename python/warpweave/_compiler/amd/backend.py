"""The AMD backend's stages, with our passes in them."""

from __future__ import annotations

import functools
import linecache
from collections.abc import Callable
from typing import Any

from triton._C.libtriton import amd

from ... import _C
from ..._compat import versions
from ..._stage import ARCHITECTURES, StageError
from .. import exchange, stages
from ..compilation import REPORT, Compilation, Metadata, add_decisions
from ..passes import Outcome, operations, run_pass, run_stock, with_options
from ..schedules import wants_stages
from ..search import Rejection, search
from . import amdgcn, shuffles

# Into how many parts automatic staging cuts each dot at least. More parts need fewer registers at a time.
_SLICES = (1, 2, 4)


def weave(backend: Any, passes: frozenset[str], strict: bool) -> Any:
    """A copy of `backend`, good for one compile, whose stages run `passes`."""
    return _Compilation(backend, passes, strict).woven()


class _Compilation(Compilation):
    STAGES = ("make_ttgir", "gluon_to_ttgir", "make_llir", "make_amdgcn")

    def __init__(self, backend: Any, passes: frozenset[str], strict: bool) -> None:
        super().__init__(backend, passes, strict)
        # A rewritten kernel is compiled to the end before it is accepted. The later stages reuse that work.
        self._lowered: dict[str, tuple[str, Metadata]] = {}
        self._assembled: dict[str, tuple[str, str]] = {}

    def make_ttgir(self, module: Any, metadata: Metadata, options: Any) -> Any:
        return self._make_ttgir(self._backend.make_ttgir, self._label_and_stage, module, metadata, options)

    def gluon_to_ttgir(self, module: Any, metadata: Metadata, options: Any) -> Any:
        def ours(module: Any, metadata: Metadata, options: Any) -> Any:
            return self._stage(self._backend.gluon_to_ttgir(module, metadata, options), metadata, options)

        return self._make_ttgir(self._backend.gluon_to_ttgir, ours, module, metadata, options)

    def make_llir(self, module: Any, metadata: Metadata, options: Any) -> Any:
        metadata.setdefault(REPORT, [])
        if not self._may_touch(options):
            return self._backend.make_llir(module, metadata, options)
        source = str(module)
        if source in self._lowered:
            llir, changes = self._lowered[source]
            metadata.update(changes, **{REPORT: [*metadata[REPORT], *changes[REPORT]]})
            return llir
        return self._guarded(
            "membar",
            metadata,
            lambda: self._lower(source, module.context, metadata, options),
            lambda: self._backend.make_llir(module, metadata, options),
        )

    def make_amdgcn(self, llir: str, metadata: Metadata, options: Any) -> str:
        if llir not in self._assembled:
            self._assembled[llir] = self._backend.make_amdgcn(llir, metadata, options), metadata["name"]
        assembly, metadata["name"] = self._assembled[llir]
        return assembly

    def _may_touch(self, options: Any) -> bool:
        return options.arch in ARCHITECTURES and not self._is_instrumented(options)

    def _make_ttgir(self, stock: Any, ours: Callable[..., Any], module: Any, metadata: Metadata, options: Any) -> Any:
        metadata[REPORT] = []
        if "warp-pipeline" not in self._passes or not self._may_touch(options):
            return stock(module, metadata, options)
        if not wants_stages(options) and not any(op.get_str_attr("ww.stage") is not None for op in operations(module)):
            return stock(module, metadata, options)

        def attempt() -> Any:
            try:
                staged = ours(exchange.clone(module), metadata, options)
                if not _may_wait(staged, options):
                    return staged
                return self._most_resident(staged, stock, exchange.clone(module), metadata, options)
            except _C.KernelError as error:
                file, line, message = error.first
                return StageError(
                    f"{file}:{line}: {message}\n    {linecache.getline(file, line).strip()}".rstrip()
                    if file
                    else message
                )

        result = self._guarded("warp-pipeline", metadata, attempt, lambda: stock(module, metadata, options))
        if isinstance(result, StageError):
            raise result
        return result

    def _most_resident(self, staged: Any, stock: Any, module: Any, metadata: Metadata, options: Any) -> Any:
        """Drops the stages if they leave room for fewer of the programs, which may wait for each other."""

        def resident(ttgir: Any) -> int:
            self._compile_ahead(source := str(ttgir), ttgir.context, metadata, options)
            llir, changes = self._lowered[source]
            assembly = self.make_amdgcn(llir, {}, options)
            return amdgcn.resident_workgroups(assembly, options.arch, options.num_warps, changes["shared"])

        reason = "the programs may wait for each other, and with stages fewer of them would fit on the GPU at once"
        module, decisions, _ = run_pass(module, "amd-label-stages", {"refuse": reason})
        plain = stock(module, metadata, options)
        if resident(staged) >= resident(plain):
            return staged
        metadata[REPORT] = decisions
        return plain

    def _label_and_stage(self, module: Any, metadata: Metadata, options: Any) -> Any:
        skipped: list[str] = []

        def label(module: Any) -> Any:
            module, metadata[REPORT], findings = run_pass(
                module, "amd-label-stages", {"num-stages": options.num_stages}
            )
            if "labelled" in findings:
                skipped.append("add_block_pingpong")
            return module

        stage = self._backend.make_ttgir
        module = stages.run_stage(stage, module, metadata, options, before={"add_coalesce": label}, skip=skipped)
        return self._stage(module, metadata, options)

    def _stage(self, module: Any, metadata: Metadata, options: Any) -> Any:
        """Stages the loops, those without stages of their own only so far as no register spills."""
        allocated, spills = _allocated(module, options), dict[str, int]()

        def build(settings: dict[str, object]) -> Outcome:
            return run_pass(exchange.clone(allocated), "amd-warp-pipeline", {"auto": wants_stages(options), **settings})

        def inspect(settings: dict[str, object], staged: Outcome) -> Rejection[dict[str, object]] | None:
            if "auto_staged" not in staged.findings:
                # Finer slices than can be staged leave the spills as the reason.
                return reject() if spills and "refuse" not in settings else None
            if (text := str(staged.module)) not in spills:
                spills[text] = self._compile_ahead(text, module.context, metadata, options).spills
            return reject(settings["slices"] == _SLICES[-1]) if spills[text] else None

        def reject(is_final: bool = True) -> Rejection[dict[str, object]]:
            reason = f"in stages, {min(spills.values())} registers would spill"
            return Rejection(reason, {"refuse": reason} if is_final else None)

        tries: list[dict[str, object]] = [{"slices": slices} for slices in _SLICES]
        staged = search(tries, build, inspect)[-1].result
        add_decisions(metadata, staged.decisions)
        return staged.module

    def _compile_ahead(self, source: str, context: Any, metadata: Metadata, options: Any) -> amdgcn.Cost:
        later = {**metadata, REPORT: []}
        llir = self._lower(source, context, later, options)
        changes = {name: value for name, value in later.items() if name == REPORT or metadata.get(name, ()) != value}
        self._lowered[source] = llir, changes
        return amdgcn.cost(self.make_amdgcn(llir, {}, options))

    def _lower(self, source: str, context: Any, metadata: Metadata, options: Any) -> str:
        """Programs that may wait for each other keep the occupancy that Triton's lowering gives them."""
        earlier = list(metadata[REPORT])
        llir = self._run_passes(source, context, metadata, options)
        is_changed = any(entry["applied"] for entry in metadata[REPORT][len(earlier) :])
        if not is_changed or not _may_wait(exchange.from_generic(source, context), options):
            return llir
        stock = self._backend.make_llir(exchange.from_generic(source, context), dict(metadata), options)
        ours, least = (amdgcn.occupancy(self.make_amdgcn(code, {}, options)) for code in (llir, stock))
        if ours >= least:
            return llir
        metadata[REPORT] = earlier
        return self._run_passes(source, context, metadata, with_options(options, waves_per_eu=least))

    def _run_passes(self, source: str, context: Any, metadata: Metadata, options: Any) -> str:
        ttgir, is_ordered = exchange.from_generic(source, context), False
        if self._passes & {"warp-pipeline", "membar"} and any(map(_may_race, operations(ttgir))):
            ttgir, decisions, findings = _order(ttgir, options)
            add_decisions(metadata, decisions)
            is_ordered = "ordered" in findings

        def hide(module: Any) -> Any:
            return run_pass(module, "amd-membar", {"lower": True}).module

        def lower(options: Any, steps: list[tuple[str, stages.Step]]) -> Any:
            if is_ordered:
                steps = [("add_to_llvmir", hide), *steps]
            module = exchange.clone(ttgir)
            return stages.run_stage(self._backend.make_llir, module, metadata, options, before=_chained(steps))

        def swap() -> str:
            assemble = functools.partial(self.make_amdgcn, metadata={}, options=options)
            llir, decisions = shuffles.Search(lower, assemble, options).run(ttgir)
            add_decisions(metadata, decisions)
            return llir

        if "in-thread-swap" not in self._passes:
            return str(lower(options, []))
        return str(self._guarded("in-thread-swap", metadata, swap, lambda: lower(options, [])))


def _order(ttgir: Any, options: Any) -> Outcome:
    """Runs `membar` while the waits still count groups and the loops are still structured."""
    if is_written := any(map(_is_gluon_stage, operations(ttgir))):
        run_stock(ttgir, amd.passes.ttgpuir.add_warp_pipeline_conversion, options.arch)
    return run_pass(_allocated(ttgir, options), "amd-membar", {"trust": is_written})


def _is_gluon_stage(op: Any) -> bool:
    """Of Gluon's own `warp_pipeline_stage`, before Triton gives the loop its barriers."""
    return any(op.get_str_attr(f"triton.warp_pipeline.{name}") is not None for name in ("stage", "border"))


def _may_race(op: Any) -> bool:
    """A phase shift, or a read with a token, which Triton's Membar takes to be ordered with every copy."""
    name = op.get_name()
    return (
        name == "amdg.cond_barrier" or (name == "ttg.local_load" and op.get_num_operands() > 1) or _is_gluon_stage(op)
    )


def _may_wait(ttgir: Any, options: Any) -> bool:
    """A program can wait for another in a loop without a count, or in code that we cannot see into."""
    return options.launch_cooperative_grid or any(
        op.get_name() in ("scf.while", "tt.atomic_poll") or op.get_bool_attr("pure") is False
        for op in operations(ttgir)
    )


def _allocated(module: Any, options: Any) -> Any:
    """Runs Triton's allocation on trial: the offsets tell our passes which ops have scratch space."""
    arguments = versions.amd_allocation_arguments(options.arch)
    run_stock(module, amd.passes.ttgpuir.add_allocate_shared_memory, *arguments)
    return module


def _chained(steps: list[tuple[str, stages.Step]]) -> dict[str, stages.Step]:
    def run(name: str, module: Any) -> Any:
        for at, step in steps:
            module = step(module) if at == name else module
        return module

    return {name: functools.partial(run, name) for name, _ in steps}
