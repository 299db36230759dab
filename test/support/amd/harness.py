"""What the AMD tests share."""

import contextlib
import os
import re
import tempfile
from unittest import mock

from triton._C.libtriton import llvm
from triton.backends import backends
from triton.runtime import JITFunction

import warpweave
from support.harness import MINOR, launches

TARGETS = ("gfx942", "gfx950", "gfx1250")
# Triton 3.6 gives a `tl.dot` of 16-bit floats no matrix instructions on gfx1250.
DOT_TARGETS = TARGETS[: 2 if MINOR == 6 else 3]
TRIPS = (0, 1, 2, 3, 6, 7)


def lanes_of(arch):
    return 32 if arch == "gfx1250" else 64


@contextlib.contextmanager
def without_code_generation():
    """Skips LLVM, which takes most of a compile and whose output the simulator does not read. Nothing then spills."""
    backend = backends["amd"].compiler

    def make_amdgcn(llir, metadata, options):
        metadata["name"] = re.search(r"define amdgpu_kernel void @(\w+)", llir)[1]
        return "; Occupancy: 8\n.vgpr_count: 1\n.vgpr_spill_count: 0"

    def compile_(kernel, *args, **kwargs):
        stack.callback(kernel.device_caches.clear)  # or a later test would get this kernel without a binary
        return stock_compile(kernel, *args, **kwargs)

    stock_compile = JITFunction._do_compile
    with (
        contextlib.ExitStack() as stack,
        mock.patch.object(JITFunction, "_do_compile", compile_),
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, TRITON_CACHE_DIR=cache),
        mock.patch.object(llvm, "optimize_module"),
        mock.patch.object(backend, "make_amdgcn", staticmethod(make_amdgcn)),
        mock.patch.object(backend, "make_hsaco", staticmethod(lambda *_: b"")),
    ):
        yield


def build(arch, kernel, *args, **options):
    """Compiles a launch of one program without running it."""
    with launches(arch, run=False):
        return kernel[(1,)](*args, **options)


def reasons(compiled, name, applied=True):
    return " ".join(d.reason for d in warpweave.report(compiled) if d.pass_name == name and d.applied == applied)
