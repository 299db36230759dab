"""Misuse gets an error that names the cause and shows the line, which ends with `# here` in each kernel."""

import importlib.util
import textwrap

import numpy as np
import pytest
import triton
from support.harness import MINOR, describe, launches, spread
from triton.compiler.errors import CompilationError

_IMPORTS = "import triton\nimport triton.language as tl\nfrom warpweave import tlx\n"
_HEAD = """
@triton.jit(noinline=True)
def apart(x):
    tl.store(x, 1.0)

@triton.jit
def kernel(x, desc, n):
    ring = tlx.local_alloc((64, 64), tl.float16, 2)
    bars = tlx.alloc_barriers(2)
    rows = tl.arange(0, 64)
"""


def tasks(*workers, body="pass", default="pass"):
    text = f'with tlx.async_tasks():  # group\n    with tlx.async_task("default"):\n        {default}\n'
    return text + "".join(f"    with tlx.async_task({worker}):  # task\n        {body}\n" for worker in workers)


_LOAD = "tlx.barrier_expect_bytes(bars[0], 8192)\n"
_POOL = "pool = tlx.storage_alias_spec()\na = tlx.local_alloc((64,), tl.int32, 3, reuse=pool)\n"

# Each has the kernel's last lines, and a part of the message. Without a mark, the last line is at fault.
MISUSE = [
    ("tlx.local_alloc((48, 64), tl.float16, 1)", "power of 2"),
    ("tlx.local_alloc((64,), tl.float16, n)", "num must be a constexpr integer, not a run-time int32"),
    ("tlx.local_alloc((64,), tl.int1, 1)", "8 bits or more"),
    ("tlx.local_alloc((64,), tl.float16, 1, tlx.storage_kind.tmem)", "needs a Blackwell GPU"),
    ("ring[2]", "index 2 is outside an array of 2 buffers"),
    ("ring[rows]", "must be an integer"),
    ("tlx.local_load(ring)", "choose one by indexing"),
    ("tlx.local_load(bars[0])", "must be a buffer"),
    ("tlx.local_load(tlx.remote_view(ring[0], 0))", "this CTA's own memory"),
    ("tlx.local_store(ring[0], tl.zeros((64, 64), tl.float32))", "must be a fp16 tensor of shape [64, 64]"),
    ("tlx.local_slice(ring[0], [16, 0], [32, 64])", "multiple of its shape"),
    ("tlx.local_slice(ring[0], [64, 0], [32, 64])", "reaches outside"),
    ("tlx.local_reshape(ring[0], [64, 32])", "another number of elements"),
    ("tlx.local_reshape(tlx.local_trans(ring[0]), [32, 128])", "transposed view cannot be reshaped"),
    ("tlx.barrier_wait(ring[0], 0)", "must be an mbarrier"),
    ("tlx.barrier_wait(bars[0], 2)", "from 0 to 1, not 2"),
    ("tlx.barrier_arrive(bars[0], 2)", "2 arrivals, but a phase of the mbarrier from line 12 has only 1"),
    ("tlx.barrier_arrive(bars[0], remote_cta_rank=1)", "no CTA has rank 1 with ctas_per_cga=(1, 1, 1)"),
    ("tlx.named_barrier_wait(9, 100)", "multiple of 32"),
    ("tlx.named_barrier_wait(0, 128)", "use 1 to 15"),
    (tasks("num_warps=4", body="tlx.named_barrier_wait(2, 128)"), "use 3 to 15"),
    ("tlx.fence('cta')", "one of 'async_shared', 'gpu', 'sys'"),
    ("tlx.async_load(x + rows, ring[0])", "must have the buffer's shape"),
    ("tlx.async_load(x, ring[0], bulk=True, bulk_size=24, barrier=bars[0])", "multiple of 16 bytes"),
    ("tlx.async_descriptor_load(desc, ring[0], [0], bars[0])", "list of 2 integers"),
    ("tlx.async_descriptor_store(desc, tlx.local_slice(ring[0], [0, 0], [32, 64]), [0, 0])", "block is fp16[64, 64]"),
    ("tlx.async_descriptor_store(desc, ring[0], [0, 0], store_reduce='xor')", "not fp16"),
    (
        "b = tlx.alloc_barriers(1)  # here\ntlx.async_descriptor_load(desc, ring[0], [0, 0], b)",
        "no barrier_expect_bytes",
    ),
    ("tlx.async_dot(tlx.local_slice(ring[0], [0, 0], [32, 64]), ring[1])", "M >= 64"),
    ("tlx.async_dot(ring[0], ring[1], tl.zeros((64, 32), tl.float32))", "tensor of shape [64, 64]"),
    ("tlx.async_dot(ring[0], tl.zeros((64, 64), tl.float16))", "B must be a buffer"),
    ("tlx.async_dot(ring[0], ring[1], two_ctas=True)", "needs a Blackwell GPU"),
    ("tlx.tcgen05_commit(bars[0])", "tlx.tcgen05_commit needs a Blackwell GPU"),
    ("tlx.clc_create_context(1)", "cluster launch control needs a Blackwell GPU (sm_100), and the target is sm90"),
    ("tlx.buffer_load(x, rows)", "needs an AMD GPU"),
    ("with tlx.warp_pipeline_stage('mma'):  # here\n    pass", "needs an AMD GPU"),
    (tasks("num_warps=2", body="tlx.async_dot(ring[0], ring[1])"), "multiple of 4 warps, and runs on 2"),
    (
        _LOAD + "tlx.async_dot(ring[0], ring[1])\ntlx.async_load(x, ring[0], bulk=True, barrier=bars[0])",
        "both as a bulk copy here and as an operand of async_dot at line 15",
    ),
    (
        _LOAD + "tlx.async_descriptor_load(desc, ring[0], [0, 0], bars[0])\n"
        "tlx.async_descriptor_store(desc, tlx.local_trans(ring[1]), [0, 0])",
        "different dimensions to be contiguous",
    ),
    ("tlx.async_store(x, tlx.local_slice(ring[0], [0, 0], [64, 32]))", "has gaps in memory"),
    (
        "tlx.local_alloc((64, 64), tl.float32, 2, reuse=ring)",
        "needs 32768 bytes, but what it reuses from line 11 has 16384",
    ),
    (_POOL + "pool.set_buffer_overlap(tlx.reuse_group(a, ring))", "was not allocated with reuse="),
    (_POOL + "pool.set_buffer_overlap(tlx.reuse_group(a, a))", "appear twice"),
    (_POOL + "pool.set_buffer_overlap(tlx.reuse_group(a, group_size=2))", "does not divide the 3"),
    (_POOL + "pool.set_buffer_overlap(tlx.reuse_group(a))\n" * 2, "already called"),
    ("tlx.async_task_replica_id()", "only inside an async_task"),
    ("with tlx.async_task('default'):  # here\n    pass", "directly inside"),
    ("with tlx.async_tasks():  # here\n    with tlx.async_task(num_warps=4):\n        pass", "exactly one"),
    ("with tlx.async_tasks():\n    tl.store(x, 1.0)", "holds only async_task blocks"),
    ("with tlx.async_tasks():\n    if n > 2:  # here\n        pass", "needs a constexpr condition"),
    (tasks("num_warps=4", body="return"), "cannot `return`"),
    (tasks("num_warps=3").replace("# task", "# here"), "power of 2"),
    (tasks("num_warps=4, registers=100").replace("# task", "# here"), "multiple of 8"),
    (tasks("num_warps=4, registers=40", "num_warps=2").replace("2):  # task", "2):  # here"), "or none does"),
    (tasks("num_warps=4, registers=248, replicate=2").replace("# group", "# here"), "leaves the default task 8 of"),
    (tasks("num_warps=16, replicate=2").replace("# group", "# here"), "at most 32 warps"),
    (tasks("num_warps=4", body="tlx.cluster_barrier()").replace("# group", "# here"), "each task must call it"),
    (
        "y = tl.load(x + rows)  # here\n" + tasks("num_warps=1", body="tl.store(x + rows, y + 1)"),
        "default task's registers",
    ),
    ("apart(x)", "noinline=True"),
]


_ACC = "acc = tlx.local_alloc((64, 64), tl.float32, 1, tlx.storage_kind.tmem)\n"
_PAIR = (
    "acc = tlx.local_alloc((128, 128), tl.float32, 1, tlx.storage_kind.tmem)\n"
    "a = tlx.local_alloc((128, 64), tl.float16, 1)\n"
)
_PAIRED_DOT = "tlx.async_dot(a, ring[0], acc, mBarriers=[bars[0]], two_ctas=True)\n"

# The same for sm_100, in clusters of two.
BLACKWELL_MISUSE = [
    ("tlx.local_alloc((32, 64), tl.float32, 1, tlx.storage_kind.tmem)", "64 or 128 rows of 1 to 256 elements"),
    ("tlx.local_alloc((128, 1), tl.float16, 1, tlx.storage_kind.tmem)", "rows of 2 to 256 elements"),
    ("tlx.local_alloc((128, 8), tl.float64, 1, tlx.storage_kind.tmem)", "up to 32 bits"),
    ("tlx.local_alloc((64, 8), tl.float32, 1, tlx.storage_kind.tmem, reuse=ring)", "in tmem cannot reuse smem"),
    (_ACC + "tlx.local_alloc((64, 64), tl.float32, 2, tlx.storage_kind.tmem, acc)", "needs 65536 bytes"),
    (_ACC + "acc[0][1]", "only an array can be indexed"),
    (_ACC + "tlx.local_trans(acc)", "must be in shared memory"),
    (_ACC + "tlx.remote_view(acc, 1)", "another's tensor memory"),
    (_ACC + "tlx.local_slice(acc, [0, 0], [32, 64])", "has all 64 rows"),
    (_ACC + "tlx.subslice(acc, 16, 32)", "multiple of its shape"),
    ("tlx.subslice(ring[0], 0, 32)", "takes a buffer in tensor memory"),
    (_ACC + tasks("num_warps=2", body="tlx.local_store(acc, 0.0)"), "multiple of 4 warps, and runs on 2"),
    ("tlx.async_dot(ring[0], ring[1])", "acc must be a buffer from local_alloc"),
    (_ACC + "tlx.async_dot(tlx.local_load(ring[0]), ring[1], acc)", "A must be a buffer"),
    (_ACC + "tlx.async_dot(ring[0], ring[1], acc, mBarriers=bars[0])", "a list of mbarriers"),
    (_ACC + "tlx.async_dot(ring[0], ring[1], acc, two_ctas=n > 1)", "two_ctas must be a constexpr"),
    (_ACC + "tlx.async_dot(ring[0], ring[1], acc, two_ctas=True)", "[64, 128], since B is half of the pair's"),
    (_ACC + "tlx.async_dot(ring[0], tlx.local_slice(ring[1], [0, 0], [64, 32]), acc, two_ctas=True)", "128 rows"),
    (_PAIR + "tlx.async_dot(a, ring[0], acc, two_ctas=True)", "cannot wait for itself"),
    (_PAIR + _PAIRED_DOT + "tlx.tcgen05_commit(bars[1])", "two_ctas=True, as at line 16, or none does"),
    (_PAIR + _PAIRED_DOT + "tlx.local_store(a, tl.dot(tlx.local_load(a), desc.load([0, 0])).to(a.dtype))", "tl.dot"),
    ("tlx.tcgen05_commit(tlx.alloc_warp_barrier(1))", "not alloc_warp_barrier"),
    ("tlx.async_dot_wait(0, rows)", "needs a Hopper GPU"),
    ("tlx.clc_consumer(bars, 0)", "must come from tlx.clc_create_context"),
    ("tlx.clc_producer(tlx.clc_create_context(1), 1)", "pass multi_ctas=True"),
    ("tlx.clc_consumer(tlx.clc_create_context(2), 0, True, k=1)", "index 1 is outside"),
    ("tlx.tmem_copy(ring[0], ring[1])", "does not implement"),
]


def load_kernel(source, folder):
    path = folder / "user_kernel.py"
    path.write_text(_IMPORTS + source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel


def kernel_from(body, folder):
    return load_kernel(_HEAD + textwrap.indent(body, "    ") + "\n", folder)


def launch(kernel, device="sm_90", grid=(1,), **options):
    x = np.zeros((64, 64), np.float16)
    with launches(device, run=False):
        kernel[grid](x, describe(x, (64, 64)), 2, **options)


@pytest.mark.parametrize(("body", "message"), MISUSE, ids=[message for _, message in MISUSE])
def test_misuse(body, message, tmp_path):
    assert_refused(body, message, tmp_path)


@spread
@pytest.mark.parametrize(("body", "message"), BLACKWELL_MISUSE, ids=[message for _, message in BLACKWELL_MISUSE])
def test_misuse_on_blackwell(body, message, tmp_path):
    assert_refused(body, message, tmp_path, device="sm_100", grid=(2,), ctas_per_cga=(2, 1, 1))


@pytest.mark.skipif(MINOR >= 8, reason="Triton can do this")
def test_rows_too_short_for_two_threads(tmp_path):
    body = "tlx.local_store(tlx.local_alloc((64, 1), tl.int32, 1, tlx.storage_kind.tmem), 0)"
    assert_refused(body, "4 warps need rows of at least 8 bytes", tmp_path, device="sm_100")


def test_a_pair_needs_a_cluster(tmp_path):
    assert_refused("tlx.tcgen05_commit(bars[0], two_ctas=True)", "needs an even x", tmp_path, device="sm_100")


def test_too_much_tensor_memory_is_what_an_autotuner_skips(tmp_path):
    kernel = kernel_from(
        "tlx.local_store(tlx.local_alloc((128, 2), tl.int32, 257, tlx.storage_kind.tmem)[n], 0)", tmp_path
    )
    with pytest.raises(triton.OutOfResources, match="tensor memory"):
        launch(kernel, "sm_100")


def assert_refused(body, message, folder, **options):
    with pytest.raises(CompilationError) as raised:
        launch(kernel_from(body, folder), **options)
    lines = body.splitlines()
    at_fault = next((line for line in lines if line.endswith("# here")), lines[-1])
    shown = [line.strip() for line in str(raised.value).splitlines() if line.strip() != "^"]
    assert message in str(raised.value)
    # Triton's front end shows the source up to the fault, then the message; a pass, the message and then the line.
    assert at_fault.strip() in shown[-2:]


def test_another_target_is_refused_at_the_first_op(tmp_path):
    with pytest.raises(CompilationError, match=r"(?s)local_alloc.*sm_90 and sm_100 only, and the target is gfx942"):
        launch(kernel_from("pass", tmp_path), "gfx942")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ctas_per_cga": 2}, "three positive integers"),
        ({"ctas_per_cga": (2, 0, 1)}, "three positive integers"),
        ({"ctas_per_cga": (4, 4, 1)}, "at most 8 CTAs"),
        ({"num_ctas": 2}, "has num_ctas=1, not 2"),
    ],
)
def test_bad_launch_options(options, message, tmp_path):
    with pytest.raises((ValueError, CompilationError), match=message):
        launch(kernel_from("pass", tmp_path), **options)


def test_a_grid_must_divide_into_clusters(tmp_path, stub_driver):
    kernel, x = kernel_from("pass", tmp_path), triton.MockTensor(triton.language.float16)
    kernel[(4, 3)](x, x, 2, ctas_per_cga=(2, 1, 1))
    with pytest.raises(ValueError, match=r"grid \(4, 3, 1\) does not divide into clusters of ctas_per_cga=\(1, 2, 1\)"):
        kernel[(4, 3)](x, x, 2, ctas_per_cga=(1, 2, 1))
    assert len(stub_driver.launches) == 1


def test_an_op_outside_a_kernel_says_so():
    from warpweave import tlx

    with pytest.raises(RuntimeError, match=r"tlx\.cluster_barrier can be called only inside a @triton\.jit function"):
        tlx.cluster_barrier()
