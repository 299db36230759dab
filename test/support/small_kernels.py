"""Small kernels, quick to compile."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

SM90 = GPUTarget("cuda", 90, 32)
SM80 = GPUTarget("cuda", 80, 32)
GFX942 = GPUTarget("hip", "gfx942", 64)
POINTER = triton.MockTensor(tl.float32)

# As `metadata.warpweave` spells them.
BOTH = "warp-pipeline,membar;strict=1"
MEMBAR = "membar;strict=1"
PIPELINE = "warp-pipeline;strict=1"


def new_fill():
    """A kernel that no pass has work in, with an empty in-memory cache."""

    @triton.jit
    def fill(out, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), 1.0)

    return fill


def compile_fill(target=SM90, block=32, **options):
    source = ASTSource(new_fill(), {"out": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": block})
    return triton.compile(source, target=target, options=options)


@triton.jit
def matmul(a, b, out, K):
    rows, depth = tl.arange(0, 128), tl.arange(0, 32)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 32):
        left = tl.load(a + rows[:, None] * K + (k + depth)[None, :])
        acc = tl.dot(left, tl.load(b + (k + depth)[:, None] * 128 + rows[None, :]), acc)
    tl.store(out + rows[:, None] * 128 + rows[None, :], acc.to(tl.float16))


def compile_matmul(target=SM90, **options):
    signature = {"a": "*fp16", "b": "*fp16", "out": "*fp16", "K": "i32"}
    source = ASTSource(matmul, signature, attrs={(index,): [["tt.divisibility", 16]] for index in range(4)})
    return triton.compile(source, target=target, options={"num_warps": 8, **options})


def compiled_with(kernel):
    """With the passes off, the disk cache is shared with processes that never import warpweave."""
    return getattr(kernel.metadata, "warpweave", "off")
