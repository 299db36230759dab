"""Hugging Face's decoder layer of Llama 3 8B with FlexAttention, under `torch.compile` in its default mode."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention.flex_attention import create_block_mask

from ..harness.packages.case import Package, Pick, normal
from ..inductor import cases

TRANSFORMERS = Package("transformers", "transformers==5.17.0")


def sides(with_backward: bool, pick: Pick, names: list[str]) -> dict[str, Callable[[], Any]]:
    llama = TRANSFORMERS.load("models.llama.modeling_llama")
    batch, length, hidden, inner, heads = pick((1, 256, 512, 512, 4), (2, 4096, 4096, 14336, 32))
    sizes = {"hidden_size": hidden, "intermediate_size": inner, "num_attention_heads": heads}
    config = llama.LlamaConfig(**sizes, num_key_value_heads=heads // 4, attn_implementation="flex_attention")
    layer = llama.LlamaDecoderLayer(config, 0).to(torch.bfloat16).requires_grad_(with_backward)
    x, incoming = normal(2, batch, length, hidden)
    given = {
        "attention_mask": create_block_mask(cases.causal, None, None, length, length, device=x.device),
        "position_embeddings": llama.LlamaRotaryEmbedding(config)(x, torch.arange(length)[None]),
    }
    options = dict.fromkeys(cases.MAX_AUTOTUNE, False)

    def compiled(side: str) -> Callable[[], Any]:
        forward = functools.partial(
            cases.compiled(layer, side != "off", options, side.replace("off", "exact")), **given
        )
        return functools.partial(cases.train, forward, layer, x, incoming) if with_backward else lambda: [forward(x)]

    return {side: compiled(side) for side in names}
