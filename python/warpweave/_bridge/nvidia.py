"""The NVIDIA backend's stages, with our passes in them."""

from __future__ import annotations

import copy
from typing import Any

from .. import _C, _versions
from . import exchange, stages


def weave(backend: Any, passes: frozenset[str], strict: bool) -> Any:
    woven = copy.copy(backend)

    def make_llir(module: Any, metadata: dict[str, Any], options: Any, capability: int) -> Any:
        def membar(module: Any) -> Any:
            result = _C.run(exchange.to_generic(module), "membar{lower=true}", _versions.triton_minor())
            metadata["warpweave_report"] = result.decisions
            return exchange.from_generic(result.text, module.context)

        metadata["warpweave_report"] = []
        if capability != 90 or "warp_group_dot" not in module.str_nodebug():
            return backend.make_llir(module, metadata, options, capability)
        at = "add_membar" if _versions.triton_minor() >= 9 else "add_to_llvmir"
        return stages.run_stage(backend.make_llir, module, metadata, options, capability, before={at: membar})

    woven.make_llir = make_llir
    return woven
