"""The tcgen05 instructions as inline PTX, whose operands are descriptors and addresses in the ISA's formats."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import SimulationError
from ...execution.cta import CTA
from ...execution.partition import Partition
from ...ir.syntax import DTYPES, parse_type
from ...memory.shared_memory import View
from ...memory.tensor_memory import LANE_SHIFT, LANES, MOST_COLUMNS, TensorView
from ...numerics import unsigned
from ...sync.races import WRITE, Access, Kind
from ...sync.warps import SEEN, Warp
from .. import tcgen05, tma
from ..tcgen05 import Matrix, Part
from .addresses import locate, peer, peers
from .snippet import Snippet

# By an instruction's kind, the types that its descriptor numbers for A and B.
_OPERAND_TYPES = {
    "kind::f16": {0: "f16", 1: "bf16"},
    "kind::tf32": {2: "f32"},
    "kind::f8f6f4": {0: "f8E4M3FN", 1: "f8E5M2"},
    "kind::i8": {0: "ui8", 1: "i8"},
}
_RESULT_TYPES = {"kind::f16": {0: "f16", 1: "f32"}, "kind::f8f6f4": {0: "f16", 1: "f32"}}
_RESULT_TYPES |= {"kind::tf32": {1: "f32"}, "kind::i8": {2: "i32"}}
_SWIZZLES = {0: 16, 6: 32, 4: 64, 2: 128}  # the bytes in a row of the pattern
_K_BYTES = 32  # of one instruction
_PATTERN = 1024  # bytes, after which every swizzle repeats
_ALLOCATE = Kind("allocates it", writes=True)


def _bits(value: int, start: int, count: int) -> int:
    return value >> start & (1 << count) - 1


def shared_matrix(descriptor: int, rows: int, element: str, is_k_major: bool) -> tuple[Any, int]:
    """The type and the base of the `rows` by K matrix that a shared-memory descriptor stands for."""
    start, leading, stride = (_bits(descriptor, at, 14) << 4 for at in (0, 16, 32))
    width = _SWIZZLES.get(_bits(descriptor, 61, 3))
    if _bits(descriptor, 46, 3) != 1:
        raise ValueError("bits 46 to 48 of a matrix descriptor must be 1")
    if width is None or _bits(descriptor, 49, 4):
        raise ValueError("the simulator does not know this matrix descriptor's swizzle, base offset or stride mode")
    if element == "f32" and not is_k_major:
        raise ValueError("with these swizzles, a tf32 operand must have K contiguous")
    size = DTYPES[element].itemsize
    fields = f"start = {start % _PATTERN}, leading = {leading}, stride = {stride}, width = {width}, size = {size}"
    layout = f"#descriptor<{{{fields}, kMajor = {int(is_k_major)}}}>"
    type_ = parse_type(f"!ttg.memdesc<{rows}x{_K_BYTES // size}x{element}, {layout}, #ttg.shared_memory>")
    return type_, start - start % _PATTERN


def _in_shared(partition: Partition, descriptor: int, rows: int, element: str, is_k_major: bool) -> View:
    try:
        type_, base = shared_matrix(descriptor, rows, element, is_k_major)
    except ValueError as error:
        raise partition.fault(str(error)) from None
    return partition.program.view(locate(partition, _bits(descriptor, 0, 14) << 4).origin.buffer, type_, base)


def _in_tensor_memory(partition: Partition, address: int, rows: int, width: int, element: str, stride: int) -> View:
    column = address % (1 << LANE_SHIFT)
    origin = next((view for view in partition.exposed if isinstance(view, TensorView) and column in view.columns), None)
    if origin is None:
        raise partition.unsupported(f"the simulator cannot tell which buffer column {column} of tensor memory is in")
    if address >> LANE_SHIFT not in ((0,) if rows == LANES else (0, 16)):
        raise partition.fault(f"an MMA of {rows} rows cannot start at lane {address >> LANE_SHIFT} of tensor memory")
    layout = f"#ttng.tensor_memory_encoding<blockM = {rows}, blockN = {width}, colStride = {stride}>"
    type_ = parse_type(f"!ttg.memdesc<{rows}x{width}x{element}, {layout}, #ttng.tensor_memory>")
    return partition.program.view(origin.buffer, type_, address, fault=origin.fault)


def _group(partition: Partition, modifiers: list[str]) -> list[CTA]:
    if "cta_group::2" not in modifiers:
        return [partition.cta]
    return [peer(partition, partition.cta.rank & ~1), peer(partition, partition.cta.rank | 1)]


def _operand(partition: Partition, parts: list[Part], negated: int) -> Matrix:
    matrix = tcgen05.read(partition, parts)
    values = unsigned(matrix.values) if parts[0].view.type.element == "ui8" else matrix.values
    return matrix._replace(values=-values if negated else values)


def _mma(snippet: Snippet, modifiers: list[str], *operands: str) -> None:
    """In a pair, each CTA has its own rows of A and D, and half the columns of B, at the same addresses."""
    partition, issuer = snippet.partition, snippet.issuer()
    if len(modifiers) != 3 or (kind := modifiers[2]) not in _OPERAND_TYPES or len(operands) != 5:
        raise snippet.unknown()
    if not issuer:
        return
    d, a, b, instruction, accumulates = (partition.uniform(snippet.read(operand)) for operand in operands)
    ctas = _group(partition, modifiers)
    m, n = _bits(instruction, 24, 5) << 4, _bits(instruction, 17, 6) << 3
    a_type, b_type = (_OPERAND_TYPES[kind].get(_bits(instruction, at, 3)) for at in (7, 10))
    d_type, rows = _RESULT_TYPES[kind].get(_bits(instruction, 4, 2)), m // len(ctas)
    if not (a_type and b_type and d_type) or _bits(instruction, 0, 4) or _bits(instruction, 29, 3):
        raise partition.unsupported(
            f"the simulator does not know the instruction descriptor {instruction % 2**32:#x} for {kind}"
        )
    if m not in ((64, 128), (256,))[len(ctas) - 1] or not 0 < n <= 256 or n % (16 if rows == LANES else 8):
        raise partition.unsupported(f"the simulator does not know an MMA of {m} by {n} with {modifiers[1]}")
    if operands[1].startswith("["):
        left = _in_tensor_memory(partition, a, rows, _K_BYTES // DTYPES[a_type].itemsize, a_type, 1)
    else:
        left = _in_shared(partition, a, rows, a_type, not _bits(instruction, 15, 1))
    right = _in_shared(partition, b, n // len(ctas), b_type, not _bits(instruction, 16, 1))
    result = _in_tensor_memory(partition, d, rows, n, d_type, 4 // DTYPES[d_type].itemsize)
    lefts, rights, results = ([Part(cta, view) for cta in ctas] for view in (left, right, result))
    factors = (
        _operand(partition, lefts, _bits(instruction, 13, 1)),
        _operand(partition, rights, _bits(instruction, 14, 1)),
    )
    tcgen05.multiply(partition, issuer, factors[0], factors[1].transposed(), lefts + rights, results, accumulates)


def _commit(snippet: Snippet, modifiers: list[str], barrier: str, *mask: str) -> None:
    if issuer := snippet.issuer():
        partition, place = snippet.partition, locate(snippet.partition, snippet.read(barrier))
        tcgen05.commit(partition, issuer, place.origin, peers(partition, snippet.read(*mask)) if mask else [place.cta])


def _whole_warp(snippet: Snippet, modifiers: list[str]) -> list[Warp]:
    """The warp that runs an instruction for the CTA. One of a pair needs the other CTA to have started."""
    partition, site, warps = snippet.partition, snippet.partition.site(), snippet.partition.warps_where(snippet.guard)
    if partition.by_warp(snippet.guard).sum() != partition.program.lanes * len(warps) or warps[1:]:
        raise partition.fault(f"tcgen05.{modifiers[0]} is for all the threads of one warp")
    for cta in _group(partition, modifiers):
        if cta is not partition.cta:
            what = f"runs tcgen05.{modifiers[0]} with it"
            partition.emit(lambda warp, cta=cta, what=what: cta.cluster.check_started(cta, warp, site, what), warps)  # type: ignore[misc]
    return warps


def _allocate(snippet: Snippet, modifiers: list[str], word: str, count: str) -> None:
    partition, site, tensor = snippet.partition, snippet.partition.site(), snippet.partition.cta.tensor
    warps, columns = _whole_warp(snippet, modifiers), partition.uniform(snippet.read(count))
    if not warps:
        return
    if not 32 <= columns <= MOST_COLUMNS or columns & columns - 1:
        raise partition.fault(f"tensor memory comes in a power of two of columns, from 32 to 512, not {columns}")
    if tensor.columns:
        raise partition.unsupported("the simulator knows only one allocation of tensor memory at a time")
    tensor.reserve(columns)
    view = locate(partition, snippet.read(word)).view(partition, (1,), "i32")
    partition.cta.shared.write(view, site, np.zeros(1, np.int32))
    address, cells = tma.shares(partition, view, 1)[0], partition.program.cells.of((1 << columns * LANES) - 1)

    def allocate(warp: Warp) -> None:
        partition.cta.races.record(warp, address, Access(WRITE, site, warp.id, view.buffer, warp.column, warp.tick()))
        tensor.races.record(warp, cells, Access(_ALLOCATE, site, warp.id, site.op, warp.column, warp.tick()))

    partition.emit(allocate, warps)


def _free(snippet: Snippet, modifiers: list[str], base: str, count: str) -> None:
    partition, site, tensor = snippet.partition, snippet.partition.site(), snippet.partition.cta.tensor
    freed = partition.uniform(snippet.read(base)), partition.uniform(snippet.read(count))

    def free(warp: Warp) -> None:
        if freed != (0, tensor.columns):
            raise SimulationError(
                f"the program holds {tensor.columns} columns of tensor memory, from address 0"
                + site.explain(f"warp {warp.id} frees {freed[1]}, from address {freed[0]},")
            )
        tensor.races.check_over(warp.clock[SEEN], f"warp {warp.id} frees it {site}")
        tensor.reserve(0)

    partition.emit(free, _whole_warp(snippet, modifiers))


def instruction(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    name = modifiers[0]
    if name in ("wait::ld", "wait::st"):
        snippet.partition.wait_for_tensor_memory(name == "wait::st", snippet.partition.warps_where(snippet.guard))
    elif run := {"mma": _mma, "commit": _commit, "alloc": _allocate, "dealloc": _free}.get(name):
        run(snippet, modifiers, *operands)  # type: ignore[operator]
    elif not name.startswith(("fence::", "relinquish_alloc_permit")):
        raise snippet.unknown()
