"""Allocates a problem's tensors and judges its results. The one module here that imports torch at once."""

from typing import Any

import torch
import triton

from .problem import FORMATS, Problem, Spec, Tensors

_INTEGER_POISON = -0x5A5A5A5B


def _random(spec: Spec, device: str) -> Any:
    dtype = getattr(torch, FORMATS[spec.format].torch)
    shape = spec.shape[::-1] if spec.column_major else spec.shape
    if dtype.is_floating_point:
        tensor = torch.randn(shape, device=device).mul_(spec.scale).to(dtype)
    else:
        tensor = torch.randint(*spec.bounds, shape, device=device, dtype=dtype)
    return tensor.T if spec.column_major else tensor


def _poison(spec: Spec, device: str) -> Any:
    dtype = getattr(torch, FORMATS[spec.format].torch)
    return torch.full(spec.shape, torch.nan if dtype.is_floating_point else _INTEGER_POISON, dtype=dtype, device=device)


def allocate(problem: Problem, device: str = "cuda") -> Tensors:
    """Random inputs and poisoned outputs. Also lets kernels allocate the descriptors that they make."""
    triton.set_allocator(lambda size, _alignment, _stream: torch.empty(size, dtype=torch.int8, device=device))
    tensors = {
        name: (_poison if spec.role == "out" else _random)(spec, device) for name, spec in problem.specs().items()
    }
    problem.derive(tensors)
    return tensors


def written(problem: Problem) -> list[str]:
    return [name for name, spec in problem.specs().items() if spec.role != "in"]


def fresh(problem: Problem, tensors: Tensors) -> Tensors:
    """The same inputs, with a copy of whatever the kernel writes: `tensors` stay as they were allocated."""
    return {**tensors, **{name: tensors[name].clone() for name in written(problem)}}


def reference(problem: Problem, tensors: Tensors) -> Tensors:
    """The outputs in float64."""
    return problem.library({name: tensor.to(torch.float64, copy=True) for name, tensor in tensors.items()})()


def error(actual: Tensors, expected: Tensors) -> float:
    """The relative error of the worst row, so that one bad tile is not lost among the good. NaN counts as infinite."""
    worst = 0.0
    for name, want in expected.items():
        precision = torch.float32 if want.dtype in (torch.float16, torch.bfloat16) else torch.float64
        want = want.detach().to(precision)
        sizes = want.norm(dim=-1)
        # A row that is nearly zero is held to the size of a typical one.
        ratios = (actual[name].to(precision) - want).norm(dim=-1) / sizes.clamp(min=sizes.mean() + 1e-30)
        worst = max(worst, ratios.max().nan_to_num(nan=torch.inf, posinf=torch.inf).item())
    return worst


def differences(problem: Problem, first: Tensors, second: Tensors) -> Any:
    """How many written elements differ in any bit, as a tensor: counting does not wait for the GPU."""

    def bits(tensor: Any) -> Any:
        return tensor.view({1: torch.int8, 2: torch.int16, 4: torch.int32}[tensor.element_size()])

    return sum((bits(first[name]) != bits(second[name])).sum() for name in written(problem))
