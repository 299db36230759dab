# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Flash attention's forward pass, by pointers and by descriptors."""

import dataclasses
from typing import Any

import triton
import triton.language as tl

from .gemm_descriptor import describe, describe_on_host
from .problem import Config, Launch, Library, Problem, Spec, Tensors

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def softmax_step(qk, m_i, qk_scale, visible):
    """The new row maxima, this block's weights, and the factor that rescales the blocks before it."""
    if visible is not None:
        qk = qk * qk_scale + tl.where(visible, 0, -1.0e6)
        m_new = tl.maximum(m_i, tl.max(qk, 1))
        qk -= m_new[:, None]
    else:
        m_new = tl.maximum(m_i, tl.max(qk, 1) * qk_scale)
        qk = qk * qk_scale - m_new[:, None]
    return m_new, tl.exp2(qk), tl.exp2(m_i - m_new)


@triton.jit
def attend_pointers(
    acc, l_i, m_i, q, k_ptrs, v_ptrs, stride_s, rows, lo, hi, S, qk_scale,
    BLOCK_N: tl.constexpr, DIAGONAL: tl.constexpr, RAGGED: tl.constexpr,
):  # fmt: skip
    k_ptrs += lo * stride_s
    v_ptrs += lo * stride_s
    for start in range(lo, hi, BLOCK_N):
        cols = start + tl.arange(0, BLOCK_N)
        k = tl.load(k_ptrs, mask=cols[None, :] < S, other=0.0) if RAGGED else tl.load(k_ptrs)
        qk = tl.dot(q, k)
        if DIAGONAL:
            m_i, p, alpha = softmax_step(qk, m_i, qk_scale, rows[:, None] >= cols[None, :])
        elif RAGGED:
            m_i, p, alpha = softmax_step(qk, m_i, qk_scale, cols[None, :] < S)
        else:
            m_i, p, alpha = softmax_step(qk, m_i, qk_scale, None)
        l_block = tl.sum(p, 1)
        acc = acc * alpha[:, None]
        v = tl.load(v_ptrs, mask=cols[:, None] < S, other=0.0) if RAGGED else tl.load(v_ptrs)
        acc = tl.dot(p.to(v.dtype), v, acc)
        l_i = l_i * alpha + l_block
        k_ptrs += BLOCK_N * stride_s
        v_ptrs += BLOCK_N * stride_s
    return acc, l_i, m_i


@triton.jit
def attention_pointers(
    q_ptr, k_ptr, v_ptr, o_ptr, lse_ptr, sm_scale, S, stride_h, stride_s, stride_d,
    D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr, RAGGED: tl.constexpr,
):  # fmt: skip
    first = tl.program_id(0) * BLOCK_M
    head = tl.program_id(1).to(tl.int64)
    rows = first + tl.arange(0, BLOCK_M)
    cols = tl.arange(0, BLOCK_N)
    ds = tl.arange(0, D)
    q_ptrs = q_ptr + head * stride_h + (rows[:, None] * stride_s + ds[None, :] * stride_d)
    k_ptrs = k_ptr + head * stride_h + (ds[:, None] * stride_d + cols[None, :] * stride_s)
    v_ptrs = v_ptr + head * stride_h + (cols[:, None] * stride_s + ds[None, :] * stride_d)

    q = tl.load(q_ptrs, mask=rows[:, None] < S, other=0.0) if RAGGED else tl.load(q_ptrs)
    m_i = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    l_i = tl.full((BLOCK_M,), 1.0, tl.float32)
    acc = tl.zeros((BLOCK_M, D), tl.float32)
    qk_scale = sm_scale * LOG2_E
    if CAUSAL:
        last = tl.minimum(first + BLOCK_M, S) if RAGGED else first + BLOCK_M
        acc, l_i, m_i = attend_pointers(
            acc, l_i, m_i, q, k_ptrs, v_ptrs, stride_s, rows, 0, first, S, qk_scale, BLOCK_N, False, False
        )
        acc, l_i, m_i = attend_pointers(
            acc, l_i, m_i, q, k_ptrs, v_ptrs, stride_s, rows, first, last, S, qk_scale, BLOCK_N, True, RAGGED
        )
    else:
        acc, l_i, m_i = attend_pointers(
            acc, l_i, m_i, q, k_ptrs, v_ptrs, stride_s, rows, 0, S, S, qk_scale, BLOCK_N, False, RAGGED
        )

    o_ptrs = o_ptr + head * stride_h + (rows[:, None] * stride_s + ds[None, :] * stride_d)
    tl.store(lse_ptr + head * S + rows, m_i + tl.log2(l_i), mask=rows < S if RAGGED else None)
    tl.store(o_ptrs, (acc / l_i[:, None]).to(q.dtype), mask=rows[:, None] < S if RAGGED else None)


@triton.jit
def attend_descriptors(
    acc, l_i, m_i, q, k_desc, v_desc, head_row, rows, lo, hi, qk_scale, BLOCK_N: tl.constexpr, DIAGONAL: tl.constexpr
):
    kv_row = head_row + lo
    for start in range(lo, hi, BLOCK_N):
        qk = tl.dot(q, k_desc.load([kv_row, 0]).T)
        if DIAGONAL:
            cols = start + tl.arange(0, BLOCK_N)
            m_i, p, alpha = softmax_step(qk, m_i, qk_scale, rows[:, None] >= cols[None, :])
        else:
            m_i, p, alpha = softmax_step(qk, m_i, qk_scale, None)
        l_block = tl.sum(p, 1)
        acc = acc * alpha[:, None]
        v = v_desc.load([kv_row, 0])
        acc = tl.dot(p.to(v.dtype), v, acc)
        l_i = l_i * alpha + l_block
        kv_row += BLOCK_N
    return acc, l_i, m_i


@triton.jit
def attention_descriptors(
    q_arg, k_arg, v_arg, o_arg, lse_ptr, sm_scale, S, total_rows,
    D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    q_desc = describe(q_arg, total_rows, D, BLOCK_M, D)
    k_desc = describe(k_arg, total_rows, D, BLOCK_N, D)
    v_desc = describe(v_arg, total_rows, D, BLOCK_N, D)
    o_desc = describe(o_arg, total_rows, D, BLOCK_M, D)
    first = tl.program_id(0) * BLOCK_M
    head_row = tl.program_id(1) * S
    rows = first + tl.arange(0, BLOCK_M)

    q = q_desc.load([head_row + first, 0])
    m_i = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    l_i = tl.full((BLOCK_M,), 1.0, tl.float32)
    acc = tl.zeros((BLOCK_M, D), tl.float32)
    qk_scale = sm_scale * LOG2_E
    acc, l_i, m_i = attend_descriptors(
        acc, l_i, m_i, q, k_desc, v_desc, head_row, rows, 0, first if CAUSAL else S, qk_scale, BLOCK_N, False
    )
    if CAUSAL:
        acc, l_i, m_i = attend_descriptors(
            acc, l_i, m_i, q, k_desc, v_desc, head_row, rows, first, first + BLOCK_M, qk_scale, BLOCK_N, True
        )

    tl.store(lse_ptr + head_row + rows, m_i + tl.log2(l_i))
    o_desc.store([head_row + first, 0], (acc / l_i[:, None]).to(q.dtype))


def library_attention(q: Any, k: Any, v: Any, causal: bool) -> Any:
    """PyTorch's attention; on 16-bit GPU tensors it is cuDNN's or an error, never another back end's."""
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention

    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if q.is_cuda and q.element_size() == 2 else SDPBackend.MATH):
        return scaled_dot_product_attention(q, k, v, is_causal=causal)


@dataclasses.dataclass(frozen=True)
class Attention(Problem):
    """Writes the output and each row's base-2 log-sum-exp. A causal config needs `block_m >= block_n`."""

    batch: int
    heads: int
    length: int
    head_dim: int = 128
    dtype: str = "bf16"
    causal: bool = False

    @property
    def flops(self) -> float:
        return (2.0 if self.causal else 4.0) * self.batch * self.heads * self.length**2 * self.head_dim

    def specs(self) -> dict[str, Spec]:
        rows = (self.batch, self.heads, self.length)
        operand = Spec((*rows, self.head_dim), self.dtype)
        outputs = {"o": dataclasses.replace(operand, role="out"), "lse": Spec(rows, "fp32", "out")}
        return {"q": operand, "k": operand, "v": operand, **outputs}

    def is_ragged(self, config: Config) -> bool:
        return self.length % max(config.block_m, config.block_n) != 0

    def check(self, config: Config, *, has_masks: bool) -> None:
        if self.causal and config.block_m < config.block_n:
            raise ValueError(f"causal attention needs block_m >= block_n, but the config is {config}")
        if self.is_ragged(config) and not has_masks:
            raise ValueError(f"this kernel needs whole blocks, but the length is {self.length} and the config {config}")

    def grid(self, config: Config) -> tuple[int, int]:
        return (triton.cdiv(self.length, config.block_m), self.batch * self.heads)

    def launch(self, t: Tensors, config: Config) -> Launch:
        self.check(config, has_masks=True)
        args = (t["q"], t["k"], t["v"], t["o"], t["lse"], self.head_dim**-0.5, self.length, *t["q"].stride()[1:])
        constants = {"D": self.head_dim, "CAUSAL": self.causal, "RAGGED": self.is_ragged(config)}
        return Launch(attention_pointers, self.grid(config), config, *args, **constants)

    def library(self, t: Tensors) -> Library:
        return lambda: {"o": library_attention(t["q"], t["k"], t["v"], self.causal)}


@dataclasses.dataclass(frozen=True)
class DescriptorAttention(Attention):
    in_kernel: bool = False

    def launch(self, t: Tensors, config: Config) -> Launch:
        self.check(config, has_masks=False)
        rows, d = self.batch * self.heads * self.length, self.head_dim
        blocks = {"q": config.block_m, "k": config.block_n, "v": config.block_n, "o": config.block_m}
        operands = [t[x] if self.in_kernel else describe_on_host(t[x], rows, d, blocks[x], d) for x in blocks]
        args = (*operands, t["lse"], d**-0.5, self.length, rows)
        return Launch(attention_descriptors, self.grid(config), config, *args, D=d, CAUSAL=self.causal)
