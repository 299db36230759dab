"""`warpweave.kernels` against PyTorch in float64: eagerly, under `torch.compile` and in a CUDA graph."""

import pytest
from support.gpu import kernels


@pytest.mark.parametrize(
    ("shape", "layout", "settings"),
    [
        ((1000, 1304, 520), "nt", {}),
        ((4096, 4096, 1024), "nn", {}),
        ((333, 77, 1001), "tn", {}),
        ((1, 4096, 4096), "nt", {}),
        ((5, 0, 3), "nn", {}),
        ((5, 3, 0), "nn", {}),
        ((2304, 2304, 8), "tt", {"block": (128, 256, 64), "multicast": True, "stages": 2}),
        ((2200, 2200, 712), "nt", {"block": (128, 128, 64), "producer": False, "epilogue": False, "partitions": 1}),
        ((600, 600, 600), "nt", {"persistent": False, "multicast": False, "tune": True}),
    ],
    ids=str,
)
def test_matmul(gpu_worker, shape, layout, settings):
    assert gpu_worker.call(kernels.matmul_error, shape, layout, settings) < 1e-2


@pytest.mark.parametrize(
    ("heads", "lengths", "depth", "settings"),
    [
        ((32, 32), (1024, 1024), 128, {}),
        ((32, 8), (1100, 1100), 128, {"causal": True}),
        ((6, 2), (333, 1001), 64, {"variant": "pipelined", "scale": -0.2}),
        ((48, 48), (700, 130), 64, {"causal": True, "tune": True}),
        ((4, 1), (1, 513), 128, {"causal": False, "variant": "pipelined"}),
    ],
    ids=str,
)
def test_attention(gpu_worker, heads, lengths, depth, settings):
    assert gpu_worker.call(kernels.attention_error, heads, lengths, depth, settings) < 2e-2


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((2500, 4096), "bfloat16"),
        ((7, 3, 1001), "float16"),
        ((700, 20000), "bfloat16"),
        ((300, 131072), "bfloat16"),
        ((33, 70001), "float32"),
        ((0, 64), "float32"),
    ],
    ids=str,
)
def test_layer_norm(gpu_worker, shape, dtype):
    assert gpu_worker.call(kernels.layer_norm_error, shape, dtype) < (1e-5 if dtype == "float32" else 1e-2)


@pytest.mark.parametrize("mode", ["compile", "graph"])
def test_a_block_gives_its_eager_results(gpu_worker, mode):
    assert gpu_worker.call(kernels.block_error, mode) < 1e-2
