"""Launches of the GEMMs in Meta's TLX tutorials for sm_100, each with a config that its tutorial tunes over."""

import math
from typing import Any

from .cases import Case, Device, Launch, gemm_case, gemm_operands, relative_error


def _blocks(m: int, n: int, k: int) -> dict[str, int]:
    return {"BLOCK_SIZE_M": m, "BLOCK_SIZE_N": n, "BLOCK_SIZE_K": k}


def _pipelined(device: Device, m: int, n: int, k: int) -> Launch:
    a, b, c, error = gemm_operands(device, m, n, k)
    config = {**_blocks(128, 128, 64), "GROUP_SIZE_M": 8, "NUM_STAGES": 4}
    return Launch((math.ceil(m / 128) * math.ceil(n / 128),), (a, b, c, m, n, k, k, 1, n, 1, n, 1), config, error)


def _paired(device: Device, m: int, n: int, k: int) -> Launch:
    a, b, c, error = gemm_operands(device, m, n, k)
    config = {"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 128, "OUT_DTYPE": None, "M": m, "N": n, "K": k}
    options = {"num_stages": 1, "ctas_per_cga": (4, 2, 1)}
    return Launch((m // 128, n // 128), (a, k, 1, b, n, 1, c, n, 1), {**config, **options}, error)


def _stealing(device: Device, m: int, n: int, k: int, **config: Any) -> Launch:
    a, b, c, error = gemm_operands(device, m, n, k)
    descriptors = device.describe(a, [128, 64]), device.describe(b, [64, 128]), device.describe(c, [128, 64])
    config |= {**_blocks(128, 128, 64), "GROUP_SIZE_M": 8, "NUM_SMEM_BUFFERS": 3, "NUM_TMEM_BUFFERS": 2}
    config |= {"NUM_SMS": device.num_sms, "NUM_CLC_STAGES": 1, "EPILOGUE_SUBTILE": True, "num_stages": 1}
    return Launch((math.ceil(m / 128) * math.ceil(n / 128),), (*descriptors, m, n, k), config, error)


def _specialised(device: Device, m: int, n: int, k: int, *, rows: int, groups: int, ctas: int, **config: Any) -> Launch:
    a, b, c, error = gemm_operands(device, m, n, k)
    programs, result = device.num_sms // ctas * ctas, device.describe(c, [rows, 64])
    descriptors = device.describe(a, [rows, 64]), device.describe(b, [64, 128 // ctas]), result, result
    config = {"INTERLEAVE_EPILOGUE": 0, **config, **_blocks(rows * groups, 128, 64), "GROUP_SIZE_M": 8, "SPLIT_K": 1}
    config |= {"NUM_SMEM_BUFFERS": 3, "NUM_TMEM_BUFFERS": 2, "NUM_MMA_GROUPS": groups, "EPILOGUE_SUBTILE": 2}
    config |= {"NUM_CTAS": ctas, "NUM_SMS": programs, "num_stages": 1, "ctas_per_cga": (ctas, 1, 1)}
    tiles = math.ceil(m / (rows * groups * ctas)) * ctas * math.ceil(n / 128)
    return Launch((min(programs, tiles),), (*descriptors, m, n, k), config, error)


def _grouped(device: Device, m: int, n: int, k: int, *, ctas: int) -> Launch:
    """Two GEMMs. The tables and the matrices are parts of one array, which the simulator knows the bounds of."""
    sizes = [(m, n, k), (m // 2, n // 2, k - 64)]
    shapes = [shape for m, n, k in sizes for shape in ((m, k), (k, n), (m, n))]
    starts = [128 + sum(map(math.prod, shapes[:at])) for at in range(len(shapes) + 1)]
    memory = device.normal((starts[-1],), "float16")
    matrices = [memory[start:end].reshape(shape) for start, end, shape in zip(starts, starts[1:], shapes, strict=False)]
    base = memory.data_ptr() if hasattr(memory, "data_ptr") else memory.ctypes.data
    addresses, numbers = memory.view(device.library.int64), memory[64:].view(device.library.int32)
    for group, (m, n, k) in enumerate(sizes):
        for at, (size, stride) in enumerate(((m, k), (n, n), (k, n))):
            addresses[2 * at + group] = base + 2 * starts[3 * group + at]
            numbers[3 * group + at], numbers[8 + 3 * group + at] = size, stride

    def error() -> float:
        gemms = zip(matrices[::3], matrices[1::3], matrices[2::3], strict=True)
        return max(relative_error(device, c, device.widen(a) @ device.widen(b)) for a, b, c in gemms)

    programs = device.num_sms // ctas * ctas
    config = {**_blocks(128, 128, 64), "NUM_SMEM_BUFFERS": 3, "NUM_TMEM_BUFFERS": 2, "EPILOGUE_SUBTILE": 2}
    config |= {"NUM_SM": programs, "FP8": False, "NUM_CTAS": ctas, "num_stages": 1}
    args = (addresses, addresses[2:], addresses[4:], numbers, numbers[8:], len(sizes))
    return Launch((programs,), args, {**config, "ctas_per_cga": (ctas, 1, 1)}, error)


def _specialised_case(**config: Any) -> Case:
    return gemm_case("blackwell_gemm_ws", "matmul_kernel_tma_ws_blackwell", _specialised, **config)


def _stealing_case(**config: Any) -> Case:
    return gemm_case("blackwell_gemm_clc", "matmul_kernel_tma_ws_blackwell_clc", _stealing, **config)


def _grouped_case(ctas: int) -> Case:
    return gemm_case("blackwell-grouped-gemm_test", "grouped_matmul_tlx_kernel", _grouped, ctas=ctas)


CASES = {
    "sm100-pipelined": gemm_case("blackwell_gemm_pipelined", "matmul_kernel_tma_pipelined_blackwell", _pipelined),
    "sm100-ws": _specialised_case(rows=128, groups=1, ctas=1),
    "sm100-ws-64-rows": _specialised_case(rows=64, groups=2, ctas=1, USE_WARP_BARRIER=True),
    "sm100-ws-2cta": _specialised_case(rows=128, groups=2, ctas=2, INTERLEAVE_EPILOGUE=1),
    "sm100-clc": _stealing_case(),
    "sm100-clc-warp-barriers": _stealing_case(USE_WARP_BARRIER=True),
    "sm100-2cta": gemm_case("blackwell_gemm_2cta", "tcgen5_dot_kernel2cta_tma", _paired),
    "sm100-grouped": _grouped_case(1),
    "sm100-grouped-2cta": _grouped_case(2),
}
