"""Ordinary Triton kernels, in the manner of Triton's tutorials and with no hint for warpweave.

The benchmarks and the tests share them. Importing them needs no torch, and compiling them no GPU.
"""

from .attention import Attention, DescriptorAttention
from .attention_backward import AttentionBackward
from .catalog import VARIANTS, Variant
from .gemm import HAS_BLOCK_POINTERS, BlockPointerGemm, Gemm
from .gemm_descriptor import DescriptorGemm
from .gemm_fused import BiasGemm, DualGemm, GatheredGemm, PaddedGemm
from .gemm_in_place import AccumulatingGemm, ChainedLayers, InPlaceLayers, RecurrentLayers
from .gemm_persistent import PersistentDescriptorGemm, PersistentGemm
from .no_dot import Add, LayerNorm, Softmax
from .offline import compile_launch, compile_variant
from .problem import Config, Launch, Problem, Spec

__all__ = [
    "HAS_BLOCK_POINTERS",
    "VARIANTS",
    "AccumulatingGemm",
    "Add",
    "Attention",
    "AttentionBackward",
    "BiasGemm",
    "BlockPointerGemm",
    "ChainedLayers",
    "Config",
    "DescriptorAttention",
    "DescriptorGemm",
    "DualGemm",
    "GatheredGemm",
    "Gemm",
    "InPlaceLayers",
    "Launch",
    "LayerNorm",
    "PaddedGemm",
    "PersistentDescriptorGemm",
    "PersistentGemm",
    "Problem",
    "RecurrentLayers",
    "Softmax",
    "Spec",
    "Variant",
    "compile_launch",
    "compile_variant",
]
