"""Launches of the kernels in Meta's TLX tutorials, which are read unchanged from an installed fbtriton.

Each case has one of the configs that its tutorial tunes over, so that both compilers are given the same kernel.
"""

import functools
import importlib.util
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

TUTORIALS = Path("triton/language/extra/tlx/tutorials")


class Device(NamedTuple):
    """Where a case runs. Its arrays are those of `library`, which is torch or numpy."""

    library: Any
    num_sms: int
    normal: Callable[..., Any]  # takes a shape, and a dtype's name
    describe: Callable[[Any, list[int]], Any]
    widen: Callable[[Any], Any]


class Launch(NamedTuple):
    grid: tuple[int, ...]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    error: Callable[[], float]  # after the launch: the largest, relative to the reference's largest value


class Case(NamedTuple):
    file: str
    kernel: str
    launch: Callable[..., Launch]  # takes a `Device`, then a size
    sizes: tuple[tuple[int, ...], ...]
    small: tuple[int, ...]  # for the simulator


@functools.cache
def _module(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(path.stem.replace("-", "_"), path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def kernel_of(case: Case, fork: Path) -> Any:
    """The kernel without its autotuner."""
    kernel = getattr(_module(fork / TUTORIALS / f"{case.file}.py"), case.kernel)
    return kernel.fn if hasattr(kernel, "configs") else kernel


def relative_error(device: Device, found: Any, expected: Any) -> float:
    return float(abs(device.widen(found) - expected).max() / abs(expected).max())


def gemm_operands(device: Device, m: int, n: int, k: int) -> tuple[Any, Any, Any, Callable[[], float]]:
    a, b, c = (device.normal(shape, "float16") for shape in ((m, k), (k, n), (m, n)))
    return a, b, c, lambda: relative_error(device, c, device.widen(a) @ device.widen(b))


def _pointer_gemm(device: Device, m: int, n: int, k: int) -> Launch:
    a, b, c, error = gemm_operands(device, m, n, k)
    blocks = {"BLOCK_SIZE_M": 128, "BLOCK_SIZE_N": 256, "BLOCK_SIZE_K": 64, "GROUP_SIZE_M": 8, "NUM_STAGES": 3}
    grid = (math.ceil(m / 128) * math.ceil(n / 256),)
    return Launch(grid, (a, b, c, m, n, k, k, 1, n, 1, n, 1), {**blocks, "num_warps": 8}, error)


def _skinny_gemm(device: Device, m: int, n: int, k: int, *, descriptors: bool) -> Launch:
    a, b, c, error = gemm_operands(device, m, n, k)
    config = {"SPLIT_K": 1, "BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64, "GROUP_SIZE_M": 8, "NUM_STAGES": 3}
    args: tuple[Any, ...] = (a, b, c, m, n, k, k, 1, n, 1, 0, n, 1)
    if descriptors:
        args = (device.describe(a, [128, 64]), device.describe(b, [64, 128]), c, m, n, k, 0, n, 1, 0)
    return Launch(
        (math.ceil(m / 128) * math.ceil(n / 128), 1), args, {**config, "num_warps": 8, "num_stages": 1}, error
    )


def _persistent_gemm(device: Device, m: int, n: int, k: int, *, rows: int = 64, **config: Any) -> Launch:
    a, b, c, error = gemm_operands(device, m, n, k)
    shared = {"BM": 128, "BK": 64, "GROUP_SIZE_M": 8, "NUM_MMA_WARPS": 8, "NUM_MMA_GROUPS": 2, "EPILOGUE_SUBTILE": True}
    columns, ctas = config["BN"], config.get("NUM_CTAS", 1)
    programs = device.num_sms // ctas * ctas
    blocks = ([rows, 64], [64, columns // ctas], [rows, columns // 2])
    descriptors = [device.describe(tensor, block) for tensor, block in zip((a, b, c), blocks, strict=True)]
    options = {"num_stages": 1, "num_warps": 4, **({"ctas_per_cga": (ctas, 1, 1)} if ctas > 1 else {})}
    grid = (min(programs, math.ceil(m / 128) * math.ceil(n / columns)),)
    return Launch(grid, (*descriptors, m, n, k), {**shared, **config, **options, "NUM_SMS": programs}, error)


def _attention(device: Device, heads: int, length: int, *, persistent: bool = False) -> Launch:
    q, k, v, o = (device.normal((heads * length, 128), "float16") for _ in range(4))
    scale, blocks = 128**-0.5, ([64, 128], [128, 128], [128, 128], [64, 128])
    descriptors = [device.describe(tensor, block) for tensor, block in zip((q, k, v, o), blocks, strict=True)]
    config = {"HEAD_DIM": 128, "BLOCK_M": 128, "BLOCK_N": 128, "FP8_OUTPUT": False, "NUM_MMA_WARPS": 8}
    config |= {"NUM_MMA_GROUPS": 2, "num_stages": 1, "num_warps": 4}
    config |= {"NUM_BUFFERS_Q": 1, "NUM_BUFFERS_KV": 2} if persistent else {"NUM_BUFFERS": 2}
    grid = (min(device.num_sms, length // 128 * heads),) if persistent else (length // 128, heads)

    def error_of(head: int) -> float:
        rows = slice(head * length, (head + 1) * length)
        weights = device.library.exp(device.widen(q[rows]) @ device.widen(k[rows]).T * scale)
        return relative_error(device, o[rows], weights @ device.widen(v[rows]) / weights.sum(1)[:, None])

    args = (scale, device.normal((heads * length,), "float32"), 1, heads, *descriptors, length)
    return Launch(grid, args, config, lambda: max(map(error_of, {0, heads // 2, heads - 1})))


def _layer_norm(device: Device, m: int, n: int, *, ctas: int, rows: int, persistent: bool) -> Launch:
    x, y, weight, bias = (device.normal(shape, "float16") for shape in ((m, n), (m, n), (n,), (n,)))
    columns = 1 << (n // ctas - 1).bit_length()
    config = {"BLOCK_SIZE_M": rows, "BLOCK_SIZE_N": columns, "num_reduction_ctas": ctas}
    config |= {"SHOULD_MASK_ROW": m % rows != 0, "SHOULD_MASK_COL": n % columns != 0}

    def error() -> float:
        centred = device.widen(x) - device.widen(x).mean(1)[:, None]
        normal = centred / ((centred * centred).mean(1)[:, None] + 1e-5) ** 0.5
        return relative_error(device, y, normal * device.widen(weight) + device.widen(bias))

    args = (x, y, weight, bias, device.normal((m,), "float32"), device.normal((m,), "float32"), n, m, n, 1e-5)
    grid = (min(math.ceil(m / rows), device.num_sms // ctas if persistent else m), ctas)
    return Launch(grid, args, {**config, "num_warps": 8, "ctas_per_cga": (1, ctas, 1)}, error)


def gemm_case(file: str, kernel: str, launch: Callable[..., Launch], **config: Any) -> Case:
    return Case(file, kernel, functools.partial(launch, **config), ((4096,) * 3, (8192,) * 3), (512, 512, 448))


def _specialised_case(**config: Any) -> Case:
    return gemm_case("hopper_gemm_ws", "matmul_kernel_tlx_ws", _persistent_gemm, BN=256, NUM_STAGES=4, **config)


def _attention_case(variant: str) -> Case:
    launch = functools.partial(_attention, persistent=variant.endswith("persistent"))
    return Case(f"hopper_fa_{variant}", f"_attn_fwd_{variant}", launch, ((128, 2048), (128, 8192)), (2, 512))


def _layer_norm_case(file: str, kernel: str, size: tuple[int, int], **config: Any) -> Case:
    return Case(file, kernel, functools.partial(_layer_norm, **config), (size,), (11, 4000))


_PERSISTENT = "matmul_kernel_tlx_ws_persistent"
CASES = {
    "gemm-pipelined": gemm_case("hopper_gemm_pipelined", "matmul_kernel_pipelined_hopper", _pointer_gemm),
    "gemm-ws": _specialised_case(NUM_CTAS=1),
    "gemm-ws-warp-barriers": _specialised_case(NUM_CTAS=1, USE_WARP_BARRIER=True),
    "gemm-ws-multicast": _specialised_case(NUM_CTAS=2),
    "gemm-skinny": gemm_case("hopper_gemm_ws", "_skinny_matmul_kernel", _skinny_gemm, descriptors=False),
    "gemm-skinny-tma": gemm_case("hopper_gemm_ws", "_skinny_tma_kernel", _skinny_gemm, descriptors=True),
    "gemm-cooperative": gemm_case(
        "hopper-persistent-gemm-ws-cooperative", _PERSISTENT, _persistent_gemm, BN=256, NUM_STAGES=4
    ),
    "gemm-pingpong": gemm_case(
        "hopper-persistent-gemm-ws-pingpong",
        _PERSISTENT,
        _persistent_gemm,
        rows=128,
        BN=128,
        NUM_STAGES=6,
        USE_NAMED_BARRIER=True,
    ),
    "attention-ws": _attention_case("ws"),
    "attention-pipelined": _attention_case("ws_pipelined"),
    "attention-pingpong": _attention_case("ws_pipelined_pingpong"),
    "attention-persistent": _attention_case("ws_pipelined_pingpong_persistent"),
    "layer-norm": _layer_norm_case(
        "blackwell-multi-cta-layernorm_test",
        "kernel_layernorm_multi_cta",
        (4096, 65536),
        ctas=4,
        rows=1,
        persistent=False,
    ),
    "layer-norm-ws": _layer_norm_case(
        "blackwell_multi_cta_layernorm_ws_test",
        "kernel_layernorm_multi_cta_ws",
        (8192, 16384),
        ctas=2,
        rows=2,
        persistent=True,
    ),
}
