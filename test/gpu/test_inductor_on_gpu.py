"""The checks that `test/inductor` runs in the simulator, with real launchers and CUDA graphs."""

import subprocess
import sys

import pytest
from support import children

pytest.importorskip("torch")

from support.inductor import aot, flex, plans, products


@pytest.mark.parametrize("name", products.PRODUCTS)
def test_one_kernel_gives_eager_results(gpu_worker, name):
    gpu_worker.call(products.check_product, name, "cuda")


def test_dynamic_sizes(gpu_worker):
    gpu_worker.call(products.check_dynamic_sizes, "cuda")


@pytest.mark.parametrize("ours", [True, False], ids=["our template", "Inductor's template"])
def test_cuda_graphs(gpu_worker, ours):
    gpu_worker.call(products.check_cuda_graphs, "cuda", ours)


@pytest.mark.parametrize(("name", "plan"), [("rows", "apart"), ("product", "descriptors")])
def test_a_graph_replays_a_plan(gpu_worker, name, plan):
    assert gpu_worker.call(plans.taken, name, "cuda", 16) == [plan] * 2


@pytest.mark.parametrize("size", [(300, 50257), (2048, 65536), (4096, 65536), (4096, 131072)], ids=str)
@pytest.mark.parametrize("name", ["layer norm", "softmax", "cross-entropy"])
def test_a_reduction_has_stocks_bits(gpu_worker, name, size):
    """Inductor masks both dimensions, the rows alone, or neither."""
    assert gpu_worker.call(plans.reduction_keeps_bits, name, *size)


def test_a_transformer_block(gpu_worker):
    compiled, eager = gpu_worker.call(products.block_errors, "cuda", products.only_ours(), (2, 520, 512), 4)
    assert compiled < min(2 * eager, 0.02)


@pytest.mark.parametrize("name", flex.VARIANTS)
def test_flex_attention(gpu_worker, name):
    assert gpu_worker.call(flex.error, name, "cuda") < 0.01


@pytest.mark.parametrize("launcher", aot.LAUNCHERS)
def test_launchers_in_cpp(gpu_worker, launcher):
    assert gpu_worker.call(aot.launched_threads, launcher) == [384]


def test_ranks_share_a_cache(gpu_worker, tmp_path):
    """The second job finds both kinds of kernel in the cache, and each rank needs the one that the other made."""
    job = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    environment = children.environment(
        TORCHINDUCTOR_CACHE_DIR=str(tmp_path), TORCHINDUCTOR_COMPILE_THREADS="1", WARPWEAVE_FORCE="1"
    )
    for rank in "01":
        command = [*job, "-m", "support.gpu.ranks", rank]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
