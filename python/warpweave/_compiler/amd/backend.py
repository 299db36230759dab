"""The AMD backend's stages, with our passes in them."""

from __future__ import annotations

import copy
import functools
import linecache
import re
from collections.abc import Callable
from typing import Any

from triton._C.libtriton import amd, ir

from ... import _C
from ..._compat import versions
from ..._stage import ARCHITECTURES, StageError
from .. import exchange, stages
from ..compilation import REPORT, Compilation, Metadata, run_pass
from ..schedules import wants_stages
from . import amdgcn, shuffles

_MARKER = "ww.depth"
_MISUSE = re.compile(r"(?:(.*):(\d+): )?warp_pipeline_stage: .*")
# A loop of Gluon's own `warp_pipeline_stage`, before Triton gives it its barriers.
_GLUON_STAGES = "triton.warp_pipeline."
# A phase shift, or a read that Triton's Membar takes to be ordered with every copy.
_MAY_RACE = re.compile(rf"amdg\.cond_barrier|{_GLUON_STAGES}|ttg\.local_load \S+ token")
# What a program can wait for another with: a loop without a count, or code that we cannot see into.
_MAY_WAIT = re.compile(r"scf\.while|atomic_poll|(inline_asm|extern_elementwise) .*pure = false")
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
        source, context = str(module), module.context
        if _MARKER not in source and not wants_stages(options):
            return stock(module, metadata, options)

        def attempt() -> Any:
            try:
                staged = ours(module, metadata, options)
                if not _may_wait(str(staged), options):
                    return staged
                return self._most_resident(staged, stock, exchange.from_generic(source, context), metadata, options)
            except _C.Error as error:
                if misuse := _MISUSE.match(str(error)):
                    code = linecache.getline(misuse[1], int(misuse[2])).strip() if misuse[1] else ""
                    return StageError(f"{misuse[0]}\n    {code}".rstrip())
                raise

        result = self._guarded(
            "warp-pipeline", metadata, attempt, lambda: stock(exchange.from_generic(source, context), metadata, options)
        )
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
        module, decisions = run_pass(module, "amd-label-stages", {"refuse": reason})
        plain = stock(module, metadata, options)
        if resident(staged) >= resident(plain):
            return staged
        metadata[REPORT] = decisions
        return plain

    def _label_and_stage(self, module: Any, metadata: Metadata, options: Any) -> Any:
        skipped: list[str] = []

        def label(module: Any) -> Any:
            module, metadata[REPORT] = run_pass(module, "amd-label-stages", {"num-stages": options.num_stages})
            if module.get_int_attr("ww.labelled"):
                skipped.append("add_block_pingpong")
            return module

        stage = self._backend.make_ttgir
        module = stages.run_stage(stage, module, metadata, options, before={"add_coalesce": label}, skip=skipped)
        return self._stage(module, metadata, options)

    def _stage(self, module: Any, metadata: Metadata, options: Any) -> Any:
        """Stages the loops, those without stages of their own only so far as no register spills."""
        source, context = str(_allocated(module, options)), module.context

        def attempt(**settings: object) -> tuple[Any, list[dict[str, Any]]]:
            settings["auto"] = wants_stages(options)
            return run_pass(exchange.from_generic(source, context), "amd-warp-pipeline", settings)

        spills: dict[str, int] = {}
        for slices in _SLICES:
            module, decisions = attempt(slices=slices)
            if not module.get_int_attr("ww.auto_staged"):
                break
            if (text := str(module)) not in spills:
                spills[text] = self._compile_ahead(text, context, metadata, options).spills
            if not spills[text]:
                spills.clear()
                break
        if spills:
            module, decisions = attempt(refuse=f"in stages, {min(spills.values())} registers would spill")
        metadata[REPORT] = [*metadata[REPORT], *decisions]
        return module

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
        if not _may_wait(source, options) or not any(entry["applied"] for entry in metadata[REPORT][len(earlier) :]):
            return llir
        stock = self._backend.make_llir(exchange.from_generic(source, context), dict(metadata), options)
        ours, least = (amdgcn.occupancy(self.make_amdgcn(code, {}, options)) for code in (llir, stock))
        if ours >= least:
            return llir
        metadata[REPORT], options = earlier, copy.copy(options)
        vars(options)["waves_per_eu"] = least
        return self._run_passes(source, context, metadata, options)

    def _run_passes(self, source: str, context: Any, metadata: Metadata, options: Any) -> str:
        if self._passes & {"warp-pipeline", "membar"} and _MAY_RACE.search(source):
            source = self._order(source, context, metadata, options)

        def hide(module: Any) -> Any:
            return run_pass(module, "amd-membar", {"lower": True})[0]

        def lower(options: Any, steps: list[tuple[str, stages.Step]]) -> Any:
            if "ww.ordered" in source:
                steps = [("add_to_llvmir", hide), *steps]
            module = exchange.from_generic(source, context)
            return stages.run_stage(self._backend.make_llir, module, metadata, options, before=_chained(steps))

        def swap() -> str:
            assemble = functools.partial(self.make_amdgcn, metadata={}, options=options)
            llir, decisions = shuffles.Search(lower, assemble, options).run(source)
            metadata[REPORT] = [*metadata[REPORT], *decisions]
            return llir

        if "in-thread-swap" not in self._passes:
            return str(lower(options, []))
        return str(self._guarded("in-thread-swap", metadata, swap, lambda: lower(options, [])))

    def _order(self, source: str, context: Any, metadata: Metadata, options: Any) -> str:
        """Runs `membar` while the waits still count groups and the loops are still structured."""
        module = exchange.from_generic(source, context)
        if is_written := _GLUON_STAGES in source:
            _run_stock(module, amd.passes.ttgpuir.add_warp_pipeline_conversion, options.arch)
        module, decisions = run_pass(_allocated(module, options), "amd-membar", {"trust": is_written})
        metadata[REPORT] = [*metadata[REPORT], *decisions]
        return str(module)


def _may_wait(ttgir: str, options: Any) -> bool:
    return bool(options.launch_cooperative_grid or _MAY_WAIT.search(ttgir))


def _run_stock(module: Any, add_pass: Callable[..., None], *arguments: Any) -> None:
    manager = ir.pass_manager(module.context)
    add_pass(manager, *arguments)
    manager.run(module, add_pass.__name__)


def _allocated(module: Any, options: Any) -> Any:
    """Runs Triton's allocation on trial: the offsets tell our passes which ops have scratch space."""
    arguments = versions.amd_allocation_arguments(options.arch)
    _run_stock(module, amd.passes.ttgpuir.add_allocate_shared_memory, *arguments)
    return module


def _chained(steps: list[tuple[str, stages.Step]]) -> dict[str, stages.Step]:
    def run(name: str, module: Any) -> Any:
        for at, step in steps:
            module = step(module) if at == name else module
        return module

    return {name: functools.partial(run, name) for name, _ in steps}
