"""A name, a typical size and a typical config for each kernel."""

from typing import NamedTuple

from .attention import Attention, DescriptorAttention
from .attention_backward import AttentionBackward
from .gemm import HAS_BLOCK_POINTERS, BlockPointerGemm, Gemm
from .gemm_descriptor import DescriptorGemm
from .gemm_fused import BiasGemm, DualGemm, GatheredGemm, PaddedGemm
from .gemm_in_place import AccumulatingGemm, ChainedLayers, InPlaceLayers, RecurrentLayers
from .gemm_persistent import PersistentDescriptorGemm, PersistentGemm
from .no_dot import Add, LayerNorm, Softmax
from .problem import Config, Problem


class Variant(NamedTuple):
    problem: Problem
    config: Config


_CUBE = (4096, 4096, 4096)
_HEADS = (4, 32, 2048)
_WIDE = Config(128, 256, 64, warps=8)
_BYTES = Config(128, 256, 128, warps=8)
_SQUARE = Config(128, 128, 64, warps=8)
_FLASH = Config(128, 128, warps=8)

VARIANTS = {
    "gemm_nt": Variant(Gemm(*_CUBE), _WIDE),
    "gemm_nn": Variant(Gemm(*_CUBE, layout="nn"), _WIDE),
    "gemm_tn": Variant(Gemm(*_CUBE, layout="tn"), _WIDE),
    "gemm_fp16": Variant(Gemm(*_CUBE, "fp16"), _WIDE),
    "gemm_tf32": Variant(Gemm(*_CUBE, "tf32"), Config(128, 256, 32, warps=8)),
    "gemm_tf32_nn": Variant(Gemm(*_CUBE, "tf32", "nn"), Config(128, 128, 32, warps=8)),
    "gemm_fp8": Variant(Gemm(*_CUBE, "fp8"), _BYTES),
    "gemm_int8": Variant(Gemm(*_CUBE, "int8"), _BYTES),
    "gemm_4_warps": Variant(Gemm(*_CUBE), Config(128, 128, 64, stages=4)),
    "gemm_small_tile": Variant(Gemm(512, 512, 512), Config(64, 64, 32, stages=4)),
    "gemm_skinny": Variant(Gemm(16, 8192, 8192), Config(16, 64, 128, stages=4)),
    "gemm_unaligned": Variant(Gemm(1001, 1003, 1005), _SQUARE),
    "gemm_descriptor": Variant(DescriptorGemm(*_CUBE), _WIDE),
    "gemm_descriptor_nn": Variant(DescriptorGemm(*_CUBE, layout="nn"), _WIDE),
    "gemm_descriptor_in_kernel": Variant(DescriptorGemm(*_CUBE, in_kernel=True), _WIDE),
    "gemm_persistent": Variant(PersistentGemm(*_CUBE), _WIDE),
    "gemm_persistent_flat": Variant(PersistentGemm(*_CUBE, flatten=True), _WIDE),
    "gemm_persistent_descriptor": Variant(PersistentDescriptorGemm(*_CUBE), _WIDE),
    "gemm_persistent_descriptor_flat": Variant(PersistentDescriptorGemm(*_CUBE, flatten=True), _WIDE),
    "gemm_gathered": Variant(GatheredGemm(*_CUBE), _WIDE),
    "gemm_nonzero_other": Variant(PaddedGemm(*_CUBE), _WIDE),
    "gemm_bias": Variant(BiasGemm(*_CUBE), _WIDE),
    "gemm_dual": Variant(DualGemm(*_CUBE), _SQUARE),
    "gemm_accumulate": Variant(AccumulatingGemm(*_CUBE), _WIDE),
    "layers_in_place": Variant(InPlaceLayers(4096, 256, 4), _WIDE),
    "layers_chained": Variant(ChainedLayers(4096, 512, 4), _SQUARE),
    "layers_recurrent": Variant(RecurrentLayers(4096, 128, 4), Config(128, warps=8)),
    "attention": Variant(Attention(*_HEADS), _FLASH),
    "attention_causal": Variant(Attention(*_HEADS, causal=True), _FLASH),
    "attention_ragged": Variant(Attention(4, 32, 2001), _FLASH),
    "attention_ragged_causal": Variant(Attention(4, 32, 2001, causal=True), _FLASH),
    "attention_d64": Variant(Attention(*_HEADS, 64), Config(128, 64)),
    "attention_d256": Variant(Attention(*_HEADS, 256), Config(128, 64, warps=8, stages=2)),
    "attention_descriptor": Variant(DescriptorAttention(*_HEADS), _FLASH),
    "attention_descriptor_causal": Variant(DescriptorAttention(*_HEADS, causal=True), _FLASH),
    "attention_descriptor_in_kernel": Variant(DescriptorAttention(*_HEADS, in_kernel=True), _FLASH),
    "attention_backward": Variant(AttentionBackward(*_HEADS), Config(128, 64, warps=8)),
    "attention_backward_causal": Variant(AttentionBackward(*_HEADS, causal=True), Config(128, 64, warps=8)),
    "softmax": Variant(Softmax(4096, 4096), Config(warps=8)),
    "layer_norm": Variant(LayerNorm(4096, 4096), Config(block_n=4096, warps=8)),
    "add": Variant(Add(4096, 4096), Config(block_n=1024)),
}
if HAS_BLOCK_POINTERS:
    VARIANTS["gemm_block_pointer"] = Variant(BlockPointerGemm(*_CUBE), _WIDE)
