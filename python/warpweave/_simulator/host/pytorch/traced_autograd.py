"""Autograd's engine asks the driver for a stream at each gradient on "cuda", even at one that is only traced.

So while `torch.compile` traces a backward pass, this walks the graph instead.
"""

from __future__ import annotations

import heapq
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import get_gradient_edge

from .marks import is_on_gpu


def _call(node: Any, gradients: list[Any]) -> list[Any]:
    """The gradient for each of the node's edges."""
    if not isinstance(node, BackwardCFunction):
        results = node(*gradients)
        return list(results) if isinstance(results, tuple) else [results]
    given = [
        torch.zeros(meta.shape, dtype=meta.dtype, device="cuda") if gradient is None else gradient
        for gradient, meta in zip(gradients, node._input_metadata, strict=True)
    ]
    results = node.apply(*given)
    results = results if isinstance(results, tuple) else (results,)
    wanted = (result for result, needs in zip(results, node.needs_input_grad, strict=False) if needs)
    return [None if following is None else next(wanted) for following, _ in node.next_functions]


def _gradients(outputs: Any, seeds: Any, inputs: Any) -> tuple[Any, ...]:
    sums: dict[Any, list[Any]] = {}
    waiting: list[tuple[int, int, Any]] = []

    def add(node: Any, slot: int, gradient: Any) -> None:
        if node is None or gradient is None:
            return
        if node not in sums:
            sums[node] = [None] * len(node._input_metadata)
            if node.next_functions:  # A node that was made later comes first.
                heapq.heappush(waiting, (-node._sequence_nr(), len(sums), node))
        meta, earlier = node._input_metadata[slot], sums[node][slot]
        gradient = gradient.sum_to_size(meta.shape).to(meta.dtype)
        sums[node][slot] = gradient if earlier is None else earlier + gradient

    wanted = [get_gradient_edge(each) for each in inputs]
    for edge, seed in zip(map(get_gradient_edge, outputs), seeds, strict=True):
        add(edge.node, edge.output_nr, seed)
    while waiting:
        *_, node = heapq.heappop(waiting)
        for (following, slot), gradient in zip(node.next_functions, _call(node, sums[node]), strict=True):
            add(following, slot, gradient)
    return tuple(sums[edge.node][edge.output_nr] if edge.node in sums else None for edge in wanted)


def install() -> None:
    stock = torch.autograd._engine_run_backward

    def run(outputs: Any, seeds: Any, keep: bool, create_graph: bool, inputs: Any, *rest: Any, **options: Any) -> Any:
        is_traced = any(torch.is_tensor(each) and each.is_cuda and not is_on_gpu(each) for each in (*outputs, *inputs))
        if not is_traced or options.get("accumulate_grad"):
            return stock(outputs, seeds, keep, create_graph, inputs, *rest, **options)
        with torch.set_grad_enabled(create_graph):
            return _gradients(outputs, seeds, inputs)

    torch.autograd._engine_run_backward = run
