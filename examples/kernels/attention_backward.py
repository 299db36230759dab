# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""Flash attention's backward pass: each program finds dK and dV for one block of keys, then dQ for one of queries."""

import dataclasses

import triton
import triton.language as tl

from .attention import LOG2_E, Attention, library_attention
from .problem import Config, Launch, Library, Spec, Tensors


@triton.jit
def sweep_queries(
    dk, dv, k, v, q_ptr, do_ptr, lse_ptr, delta_ptr, keys, lo, hi, qk_scale,
    D: tl.constexpr, STEP: tl.constexpr, DIAGONAL: tl.constexpr,
):  # fmt: skip
    ds = tl.arange(0, D)
    for start in range(lo, hi, STEP):
        queries = start + tl.arange(0, STEP)
        q_t = tl.load(q_ptr + queries[None, :] * D + ds[:, None])
        p_t = tl.exp2(tl.dot(k, q_t) * qk_scale - tl.load(lse_ptr + queries)[None, :])
        if DIAGONAL:
            p_t = tl.where(queries[None, :] >= keys[:, None], p_t, 0.0)
        do = tl.load(do_ptr + queries[:, None] * D + ds[None, :])
        dv += tl.dot(p_t.to(do.dtype), do)
        ds_t = p_t * (tl.dot(v, tl.trans(do)) - tl.load(delta_ptr + queries)[None, :])
        dk += tl.dot(ds_t.to(q_t.dtype), tl.trans(q_t))
    return dk, dv


@triton.jit
def sweep_keys(
    dq, q, do, lse, delta, k_ptr, v_ptr, queries, lo, hi, qk_scale,
    D: tl.constexpr, STEP: tl.constexpr, DIAGONAL: tl.constexpr,
):  # fmt: skip
    ds = tl.arange(0, D)
    for start in range(lo, hi, STEP):
        keys = start + tl.arange(0, STEP)
        k_t = tl.load(k_ptr + keys[None, :] * D + ds[:, None])
        v_t = tl.load(v_ptr + keys[None, :] * D + ds[:, None])
        p = tl.exp2(tl.dot(q, k_t) * qk_scale - lse[:, None])
        if DIAGONAL:
            p = tl.where(queries[:, None] >= keys[None, :], p, 0.0)
        d_scores = p * (tl.dot(do, v_t) - delta[:, None])
        dq += tl.dot(d_scores.to(k_t.dtype), tl.trans(k_t))
    return dq


@triton.jit
def attention_backward(
    q_ptr, k_ptr, v_ptr, do_ptr, lse_ptr, delta_ptr, dq_ptr, dk_ptr, dv_ptr, sm_scale, S,
    D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    head_row = tl.program_id(1).to(tl.int64) * S
    q_ptr += head_row * D
    k_ptr += head_row * D
    v_ptr += head_row * D
    do_ptr += head_row * D
    lse_ptr += head_row
    delta_ptr += head_row
    first = tl.program_id(0) * BLOCK_M
    last = first + BLOCK_M
    rows = first + tl.arange(0, BLOCK_M)
    block = rows[:, None] * D + tl.arange(0, D)[None, :]
    scale = sm_scale * LOG2_E

    k = tl.load(k_ptr + block)
    v = tl.load(v_ptr + block)
    dk = tl.zeros((BLOCK_M, D), tl.float32)
    dv = tl.zeros((BLOCK_M, D), tl.float32)
    if CAUSAL:
        dk, dv = sweep_queries(
            dk, dv, k, v, q_ptr, do_ptr, lse_ptr, delta_ptr, rows, first, last, scale, D, BLOCK_N, True
        )
    lo = last if CAUSAL else 0
    dk, dv = sweep_queries(dk, dv, k, v, q_ptr, do_ptr, lse_ptr, delta_ptr, rows, lo, S, scale, D, BLOCK_N, False)
    tl.store(dv_ptr + head_row * D + block, dv.to(v.dtype))
    tl.store(dk_ptr + head_row * D + block, (dk * sm_scale).to(k.dtype))

    q = tl.load(q_ptr + block)
    do = tl.load(do_ptr + block)
    lse = tl.load(lse_ptr + rows)
    delta = tl.load(delta_ptr + rows)
    dq = tl.zeros((BLOCK_M, D), tl.float32)
    if CAUSAL:
        dq = sweep_keys(dq, q, do, lse, delta, k_ptr, v_ptr, rows, first, last, scale, D, BLOCK_N, True)
    hi = first if CAUSAL else S
    dq = sweep_keys(dq, q, do, lse, delta, k_ptr, v_ptr, rows, 0, hi, scale, D, BLOCK_N, False)
    tl.store(dq_ptr + head_row * D + block, (dq * sm_scale).to(q.dtype))


class AttentionBackward(Attention):
    """A program owns `block_m` rows and steps over the others by `block_n`."""

    @property
    def flops(self) -> float:
        return 2.5 * super().flops

    @property
    def tolerance(self) -> float:
        return 3 * super().tolerance  # the gradient of a softmax is a difference of nearly equal terms

    def specs(self) -> dict[str, Spec]:
        forward = super().specs()
        inputs = dict.fromkeys(("q", "k", "v", "do"), forward["q"])
        statistics = dict.fromkeys(("lse", "delta"), dataclasses.replace(forward["lse"], role="in"))
        return {**inputs, **statistics, **dict.fromkeys(("dq", "dk", "dv"), forward["o"])}

    def derive(self, t: Tensors) -> None:
        for batch in range(self.batch):
            q, k, v, do = (t[name][batch].double() for name in ("q", "k", "v", "do"))
            scores = q @ k.mT * self.head_dim**-0.5
            if self.causal:
                scores += scores.new_full(scores.shape[1:], float("-inf")).triu(1)
            t["lse"][batch] = scores.logsumexp(-1) * LOG2_E.value
            t["delta"][batch] = (scores.softmax(-1) @ v * do).sum(-1)

    def launch(self, t: Tensors, config: Config) -> Launch:
        self.check(config, has_masks=False)
        tensors = (t[name] for name in ("q", "k", "v", "do", "lse", "delta", "dq", "dk", "dv"))
        args = (*tensors, self.head_dim**-0.5, self.length)
        return Launch(attention_backward, self.grid(config), config, *args, D=self.head_dim, CAUSAL=self.causal)

    def library(self, t: Tensors) -> Library:
        import torch

        q, k, v = (t[name].detach().requires_grad_() for name in "qkv")
        out = library_attention(q, k, v, self.causal)

        def run() -> Tensors:
            dq, dk, dv = torch.autograd.grad(out, (q, k, v), t["do"], retain_graph=True)
            return {"dq": dq, "dk": dk, "dv": dv}

        return run
