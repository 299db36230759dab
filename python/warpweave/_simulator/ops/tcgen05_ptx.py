"""The tcgen05 instructions as inline PTX, whose operands are descriptors and addresses in the ISA's formats."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import SimulationError
from ..numerics import unsigned
from ..races import WRITE, Access, Kind
from ..shared_memory import View
from ..syntax import DTYPES, parse_type
from ..tensor_memory import LANE_SHIFT, LANES, MOST_COLUMNS, TensorView
from ..warps import SEEN, Warp
from . import tcgen05, tma
from .addresses import locate, peer, peers
from .tcgen05 import Matrix, Part

if TYPE_CHECKING:
    from ..cta import CTA
    from ..team import Team
    from .ptx import Snippet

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


def _in_shared(team: Team, descriptor: int, rows: int, element: str, is_k_major: bool) -> View:
    try:
        type_, base = shared_matrix(descriptor, rows, element, is_k_major)
    except ValueError as error:
        raise team.fault(str(error)) from None
    return team.program.view(locate(team, _bits(descriptor, 0, 14) << 4).origin.buffer, type_, base)


def _in_tensor_memory(team: Team, address: int, rows: int, width: int, element: str, stride: int) -> View:
    column = address % (1 << LANE_SHIFT)
    origin = next((view for view in team.exposed if isinstance(view, TensorView) and column in view.columns), None)
    if origin is None:
        raise team.fault(f"the simulator cannot tell which buffer column {column} of tensor memory is in")
    if address >> LANE_SHIFT not in ((0,) if rows == LANES else (0, 16)):
        raise team.fault(f"an MMA of {rows} rows cannot start at lane {address >> LANE_SHIFT} of tensor memory")
    layout = f"#ttng.tensor_memory_encoding<blockM = {rows}, blockN = {width}, colStride = {stride}>"
    type_ = parse_type(f"!ttg.memdesc<{rows}x{width}x{element}, {layout}, #ttng.tensor_memory>")
    return team.program.view(origin.buffer, type_, address, fault=origin.fault)


def _group(team: Team, modifiers: list[str]) -> list[CTA]:
    if "cta_group::2" not in modifiers:
        return [team.cta]
    return [peer(team, team.cta.rank & ~1), peer(team, team.cta.rank | 1)]


def _operand(team: Team, parts: list[Part], negated: int) -> Matrix:
    matrix = tcgen05.read(team, parts)
    values = unsigned(matrix.values) if parts[0].view.type.element == "ui8" else matrix.values
    return matrix._replace(values=-values if negated else values)


def _mma(snippet: Snippet, modifiers: list[str], *operands: str) -> None:
    """In a pair, each CTA has its own rows of A and D, and half the columns of B, at the same addresses."""
    team, issuer = snippet.team, snippet.issuer()
    if len(modifiers) != 3 or (kind := modifiers[2]) not in _OPERAND_TYPES or len(operands) != 5:
        raise snippet.unknown()
    if not issuer:
        return
    d, a, b, instruction, accumulates = (team.uniform(snippet.read(operand)) for operand in operands)
    ctas = _group(team, modifiers)
    m, n = _bits(instruction, 24, 5) << 4, _bits(instruction, 17, 6) << 3
    a_type, b_type = (_OPERAND_TYPES[kind].get(_bits(instruction, at, 3)) for at in (7, 10))
    d_type, rows = _RESULT_TYPES[kind].get(_bits(instruction, 4, 2)), m // len(ctas)
    if not (a_type and b_type and d_type) or _bits(instruction, 0, 4) or _bits(instruction, 29, 3):
        raise team.fault(f"the simulator does not know the instruction descriptor {instruction % 2**32:#x} for {kind}")
    if m not in ((64, 128), (256,))[len(ctas) - 1] or not 0 < n <= 256 or n % (16 if rows == LANES else 8):
        raise team.fault(f"the simulator does not know an MMA of {m} by {n} with {modifiers[1]}")
    if operands[1].startswith("["):
        left = _in_tensor_memory(team, a, rows, _K_BYTES // DTYPES[a_type].itemsize, a_type, 1)
    else:
        left = _in_shared(team, a, rows, a_type, not _bits(instruction, 15, 1))
    right = _in_shared(team, b, n // len(ctas), b_type, not _bits(instruction, 16, 1))
    result = _in_tensor_memory(team, d, rows, n, d_type, 4 // DTYPES[d_type].itemsize)
    lefts, rights, results = ([Part(cta, view) for cta in ctas] for view in (left, right, result))
    factors = _operand(team, lefts, _bits(instruction, 13, 1)), _operand(team, rights, _bits(instruction, 14, 1))
    tcgen05.multiply(team, issuer, factors[0], factors[1].transposed(), lefts + rights, results, accumulates)


def _commit(snippet: Snippet, modifiers: list[str], barrier: str, *mask: str) -> None:
    if issuer := snippet.issuer():
        team, place = snippet.team, locate(snippet.team, snippet.read(barrier))
        tcgen05.commit(team, issuer, place.origin, peers(team, snippet.read(*mask)) if mask else [place.cta])


def _whole_warp(snippet: Snippet, modifiers: list[str]) -> list[Warp]:
    """The warp that runs an instruction for the CTA. One of a pair needs the other CTA to have started."""
    team, site, warps = snippet.team, snippet.team.site(), snippet.team.warps_where(snippet.guard)
    if team.by_warp(snippet.guard).sum() != team.program.lanes * len(warps) or warps[1:]:
        raise team.fault(f"tcgen05.{modifiers[0]} is for all the threads of one warp")
    for cta in _group(team, modifiers):
        if cta is not team.cta:
            what = f"runs tcgen05.{modifiers[0]} with it"
            team.emit(lambda warp, cta=cta, what=what: cta.cluster.check_started(cta, warp, site, what), warps)  # type: ignore[misc]
    return warps


def _allocate(snippet: Snippet, modifiers: list[str], word: str, count: str) -> None:
    team, site, tensor = snippet.team, snippet.team.site(), snippet.team.cta.tensor
    warps, columns = _whole_warp(snippet, modifiers), team.uniform(snippet.read(count))
    if not warps:
        return
    if not 32 <= columns <= MOST_COLUMNS or columns & columns - 1:
        raise team.fault(f"tensor memory comes in a power of two of columns, from 32 to 512, not {columns}")
    if tensor.columns:
        raise team.fault("the simulator knows only one allocation of tensor memory at a time")
    tensor.reserve(columns)
    view = locate(team, snippet.read(word)).view(team, (1,), "i32")
    team.cta.shared.write(view, site, np.zeros(1, np.int32))
    address, cells = tma.shares(team, view, 1)[0], team.program.cells.of((1 << columns * LANES) - 1)

    def allocate(warp: Warp) -> None:
        team.cta.races.record(warp, address, Access(WRITE, site, warp.id, view.buffer, warp.column, warp.tick()))
        tensor.races.record(warp, cells, Access(_ALLOCATE, site, warp.id, site.op, warp.column, warp.tick()))

    team.emit(allocate, warps)


def _free(snippet: Snippet, modifiers: list[str], base: str, count: str) -> None:
    team, site, tensor = snippet.team, snippet.team.site(), snippet.team.cta.tensor
    freed = team.uniform(snippet.read(base)), team.uniform(snippet.read(count))

    def free(warp: Warp) -> None:
        if freed != (0, tensor.columns):
            raise SimulationError(
                f"the program holds {tensor.columns} columns of tensor memory, from address 0"
                + site.explain(f"warp {warp.id} frees {freed[1]}, from address {freed[0]},")
            )
        tensor.races.check_over(warp.clock[SEEN], f"warp {warp.id} frees it {site}")
        tensor.reserve(0)

    team.emit(free, _whole_warp(snippet, modifiers))


def instruction(snippet: Snippet, opcode: str, modifiers: list[str], *operands: str) -> None:
    name = modifiers[0]
    if name in ("wait::ld", "wait::st"):
        snippet.team.wait_for_tensor_memory(name == "wait::st", snippet.team.warps_where(snippet.guard))
    elif run := {"mma": _mma, "commit": _commit, "alloc": _allocate, "dealloc": _free}.get(name):
        run(snippet, modifiers, *operands)  # type: ignore[operator]
    elif not name.startswith(("fence::", "relinquish_alloc_permit")):
        raise snippet.unknown()
