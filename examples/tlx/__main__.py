"""Compiles the examples for sm_90, and runs them in the simulator. It needs neither a GPU nor PyTorch."""

from types import SimpleNamespace

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import warpweave

from .gemm import gemm
from .softmax import softmax


def compile_kernel(kernel, signature, constants, **options):
    source = ASTSource(kernel, {**signature, **dict.fromkeys(constants, "constexpr")}, constants)
    return triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)


def descriptor(array, block):
    strides = [stride // array.itemsize for stride in array.strides]
    return SimpleNamespace(base=array, shape=array.shape, strides=strides, block_shape=block, padding="zero")


def main():
    random = np.random.default_rng(0)
    a, b, c = (random.standard_normal(shape).astype(np.float16) for shape in ((256, 320), (320, 128), (256, 128)))
    blocks = {"a": [64, 64], "b": [64, 128], "c": [64, 128]}
    signature = {name: f"tensordesc<fp16{block}>" for name, block in blocks.items()}
    compiled = compile_kernel(gemm, {**signature, "K": "i32"}, {"BM": 128, "BN": 128, "BK": 64, "SLOTS": 3})
    warpweave.simulate(compiled, (2, 1), *map(descriptor, (a, b, c), blocks.values()), 320)
    np.testing.assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32), rtol=1e-3, atol=1e-3)
    print("gemm: right, with no race and no deadlock")

    x, y = random.standard_normal((2, 3, 4096), np.float32)
    compiled = compile_kernel(softmax, {"x": "*fp32", "y": "*fp32"}, {"PART": 1024, "CTAS": 4}, ctas_per_cga=(4, 1, 1))
    warpweave.simulate(compiled, (3 * 4,), x, y)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    print("softmax: right, with no race and no deadlock")


if __name__ == "__main__":
    main()
