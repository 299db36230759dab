"""Makes a kernel of generated text."""

import linecache
import zlib

import triton
import triton.language as tl


def kernel_of(source, **options):
    """`source` defines one function. `options` are those of `triton.jit`."""
    # Triton reads a kernel's text through `inspect`, which looks in this cache first.
    file = f"generated_{zlib.crc32(source.encode()):08x}.py"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope = {"tl": tl, "__name__": __name__}
    exec(compile(source, file, "exec"), scope)
    return triton.jit(scope[source.removeprefix("def ").partition("(")[0]], **options)
