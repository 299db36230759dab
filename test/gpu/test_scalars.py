"""The simulator's libdevice and inline PTX give the hardware's values."""

import numpy as np
import pytest
from support.simulator import scalars


def on_both(kernel, x, out):
    import torch
    from bench.harness.workers import watch
    from support.gpu import harness
    from support.harness import launches

    harness.start()
    watch("compiling and running", harness.COMPILE_SECONDS)
    real = torch.from_numpy(out).cuda()
    kernel[(1,)](torch.from_numpy(x).cuda(), real)
    with launches():
        kernel[(1,)](x, out)
    return out, real.cpu().numpy()


def differing_functions(symbols):
    out = np.zeros((len(symbols), scalars.COUNT))
    rows = zip(symbols, *on_both(scalars.library_kernel(symbols), scalars.library_operands(), out), strict=True)
    differing = {}
    for symbol, simulated, real in rows:
        tolerance = (
            0 if symbol.endswith(("_rz", "_rd", "_ru")) else 1e-4 if "fast" in symbol or symbol[-1] in "fh" else 1e-6
        )
        if not (is_close := np.isclose(simulated, real, tolerance, tolerance / 100, equal_nan=True)).all():
            differing[symbol] = int(at := is_close.argmin()), float(simulated[at]), float(real[at])
    return differing


def differing_instructions(table):
    snippets = getattr(scalars, table)
    out = np.zeros((len(snippets), scalars.COUNT), np.int32)
    both = on_both(scalars.assembly_kernel(snippets), scalars.assembly_operands(table != "BITS"), out)
    return [text for text, simulated, real in zip(snippets, *both, strict=True) if (simulated != real).any()]


@pytest.mark.parametrize("part", range(4))
def test_libdevice(part, gpu_worker):
    assert gpu_worker.call(differing_functions, list(scalars.overloads())[part::4]) == {}


@pytest.mark.parametrize("table", ["BITS", "FLOATS"])
def test_instructions(table, gpu_worker):
    assert gpu_worker.call(differing_instructions, table) == []
