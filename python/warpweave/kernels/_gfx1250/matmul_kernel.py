# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
# mypy: disable-error-code=assignment
"""The GEMM for gfx1250: waves that load, waves that multiply, and waves that store.

A tile's accumulator is made of quadrants of 128 × 128, each in two subtiles of 64 rows. A sweep along K serves
`S.down` × `S.across` subtiles: all of the tile's, so that each operand is loaded once, or those of a single quadrant.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd.gfx1250 import mbarrier, tdm, wmma

from .tiles import accumulator_layout, cut_rows, lds_layout, operand_layout, window

QUADRANT = gl.constexpr(128)
SUBTILE = gl.constexpr(64)

_COPIERS = gl.constexpr(2)  # the waves that load, and those that store
_LANES = gl.constexpr(32)
_SIMDS = gl.constexpr(4)
_GROUP_ROWS = gl.constexpr(2048)


@gluon.jit
def _make_barriers(SLOTS: gl.constexpr, ARRIVALS: gl.constexpr):
    barriers = gl.allocate_shared_memory(gl.int64, [SLOTS, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(SLOTS):
        mbarrier.init(barriers.index(slot), ARRIVALS)
    return barriers


@gluon.jit
def _start(PARITY: gl.constexpr):
    """A pipeline state: the slot, and the parity to wait for. One state runs on through all tiles."""
    return gl.to_tensor(0), gl.to_tensor(PARITY)


@gluon.jit
def _acquire(barriers, state):
    """Waits for the state's slot. Returns that, and the next state."""
    slot, parity = state
    mbarrier.wait(barriers.index(slot), parity)
    wraps = slot == barriers.shape[0] - 1
    return slot, (gl.where(wraps, 0, slot + 1), parity ^ wraps.to(gl.int32))


@gluon.jit
def _count_tiles(M, N, S: gl.constexpr):
    return gl.cdiv(M, S.block_m) * gl.cdiv(N, S.block_n)


@gluon.jit
def _first_tile(row, M, N, S: gl.constexpr):
    """Each row of the grid takes half of the waves that are left, so a workgroup that starts late ends in time."""
    later = (_count_tiles(M, N, S) - 1) // gl.num_programs(0)
    left = gl.where(row < gl.num_programs(1), (later >> row) + 1, 0)
    return (later + 1 - left) * gl.num_programs(0)


@gluon.jit
def _count_sweeps(M, N, S: gl.constexpr):
    """A row's tiles are dealt out to its workgroups, round robin."""
    end = gl.minimum(_first_tile(gl.program_id(1) + 1, M, N, S), _count_tiles(M, N, S))
    return gl.cdiv(end - _first_tile(gl.program_id(1), M, N, S) - gl.program_id(0), gl.num_programs(0)) * S.sweeps


@gluon.jit
def _locate(sweep, M, N, S: gl.constexpr):
    """A sweep's first row and column. Tiles go down groups of rows, so that neighbours share operands in L2."""
    tile = _first_tile(gl.program_id(1), M, N, S) + sweep // S.sweeps * gl.num_programs(0) + gl.program_id(0)
    group: gl.constexpr = _GROUP_ROWS // S.block_m
    index, at = tile // (group * gl.cdiv(N, S.block_n)), tile % (group * gl.cdiv(N, S.block_n))
    height = gl.minimum(gl.cdiv(M, S.block_m) - index * group, group)
    part, wide = sweep % S.sweeps, S.block_n // QUADRANT
    row, column = (index * group + at % height) * S.block_m, at // height * S.block_n
    return row + part // wide * QUADRANT, column + part % wide * QUADRANT


@gluon.jit
def _copy_in(matrix, at, k, slot, barrier, PARTS: gl.constexpr, K_MAJOR: gl.constexpr):
    """A slot's parts lie one below the other. A wave's copies end in order, so the last arrives on behalf of all."""
    if K_MAJOR:
        parts = cut_rows(slot, PARTS, True)
        for i in gl.static_range(PARTS):
            source = window(matrix, k, at + i * slot.shape[1], parts.index(i))
            tdm.async_load(source, [0, 0], parts.index(i), mbarrier=barrier if i == PARTS - 1 else None)
    else:
        tdm.async_load(window(matrix, at, k, slot), [0, 0], slot, mbarrier=barrier)


@gluon.jit
def _produce(a, b, operands, M, N, K, S: gl.constexpr):
    a_tiles, b_tiles, full, empty = operands
    state = _start(1)  # The first phase waits for nothing.
    for sweep in range(_count_sweeps(M, N, S)):
        row, column = _locate(sweep, M, N, S)
        for k in range(0, K, S.block_k):
            slot, state = _acquire(empty, state)
            _copy_in(a, row, k, a_tiles.index(slot), None, S.down, S.a_transposed)
            _copy_in(b, column, k, b_tiles.index(slot), full.index(slot), S.across, not S.b_transposed)


@gluon.jit
def _read(slot, PART: gl.constexpr, STEP: gl.constexpr, OPERAND: gl.constexpr, S: gl.constexpr):
    """One step along K of a part of A (0) or B (1)."""
    k_major: gl.constexpr = not S.b_transposed if OPERAND else S.a_transposed
    if k_major:
        tile = cut_rows(slot, slot.shape[0] // S.step, True).index(PART * (S.block_k // S.step) + STEP)
    else:
        tile = cut_rows(slot, S.across if OPERAND else S.down, False).index(PART).slice(STEP * S.step, S.step, 1)
    if k_major == (OPERAND == 0):
        tile = tile.permute([1, 0])
    return tile.load(operand_layout(OPERAND, accumulator_layout(2, S.warps // 2)))


@gluon.jit
def _read_rights(b, STEP: gl.constexpr, S: gl.constexpr):
    rights = ()
    for j in gl.static_range(S.across):
        rights += (_read(b, j, STEP, 1, S),)
    return rights


@gluon.jit
def _keep_order():
    """LLVM schedules nothing across this. It would start all of a slot's reads at once, and run out of registers."""
    gl.inline_asm_elementwise("", "=s,~{exec}", [], gl.int32, False, 1)


@gluon.jit
def _consume(subtiles, a, b, S: gl.constexpr):
    """Adds a slot's dots, a row of subtiles at a time.

    A wave that has its SIMD to itself reads a row ahead. Two on a SIMD hide each other's reads, and lack the registers.
    """
    ahead: gl.constexpr = S.warps == _SIMDS
    steps: gl.constexpr = S.block_k // S.step
    if ahead:
        next_rights, next_left = _read_rights(b, 0, S), _read(a, 0, 0, 0, S)
    for step in gl.static_range(steps):
        rights, sums = next_rights if ahead else _read_rights(b, step, S), ()
        for i in gl.static_range(S.down):
            left = next_left if ahead else _read(a, i, step, 0, S)
            if ahead:
                _keep_order()
                if i + 1 < S.down:
                    next_left = _read(a, i + 1, step, 0, S)
                elif step + 1 < steps:
                    next_rights = _read_rights(b, step + 1, S)
                    next_left = _read(a, 0, step + 1, 0, S)
            for j in gl.static_range(S.across):
                sums += (wmma(left, rights[j], subtiles[i * S.across + j]),)
            if not ahead:
                _keep_order()
        subtiles = sums
    return subtiles


@gluon.jit
def _multiply(operands, results, M, N, K, S: gl.constexpr):
    a_tiles, b_tiles, full, empty = operands
    c_tiles, written, stored = results
    state, out = _start(0), _start(1)
    for _ in range(_count_sweeps(M, N, S)):
        subtiles = ()
        for _subtile in gl.static_range(S.down * S.across):
            subtiles += (gl.zeros([SUBTILE, QUADRANT], gl.float32, accumulator_layout(2, S.warps // 2)),)
        for _k in range(0, K, S.block_k):
            slot, state = _acquire(full, state)
            subtiles = _consume(subtiles, a_tiles.index(slot), b_tiles.index(slot), S)
            mbarrier.arrive(empty.index(slot))
        for at in gl.static_range(S.down * S.across):
            free, out = _acquire(stored, out)
            c_tiles.index(free).store(subtiles[at].to(c_tiles.dtype))
            mbarrier.arrive(written.index(free))


@gluon.jit
def _store(c, results, M, N, S: gl.constexpr):
    c_tiles, written, stored = results
    state = _start(0)
    for sweep in range(_count_sweeps(M, N, S)):
        row, column = _locate(sweep, M, N, S)
        for at in range(S.down * S.across):
            slot, state = _acquire(written, state)
            target = window(c, row + at // S.across * SUBTILE, column + at % S.across * QUADRANT, c_tiles.index(slot))
            tdm.async_store(target, [0, 0], c_tiles.index(slot), mbarrier=stored.index(slot))
    tdm.async_wait(0)


@gluon.jit
def _make_ring(pointer, SLOTS: gl.constexpr, ROWS: gl.constexpr, COLUMNS: gl.constexpr, READ_ACROSS: gl.constexpr):
    layout: gl.constexpr = lds_layout(ROWS, COLUMNS, READ_ACROSS)
    return gl.allocate_shared_memory(pointer.dtype.element_ty, [SLOTS, ROWS, COLUMNS], layout)


@gluon.jit
def _make_operand(pointer, PARTS: gl.constexpr, WIDTH: gl.constexpr, K_MAJOR: gl.constexpr, S: gl.constexpr):
    rows: gl.constexpr = S.block_k if K_MAJOR else WIDTH
    return _make_ring(pointer, S.stages, PARTS * rows, WIDTH if K_MAJOR else S.block_k, K_MAJOR)


@gluon.jit(do_not_specialize=["M", "N", "K", "a_stride", "b_stride", "c_stride"])
def matmul_kernel(a, b, c, M, N, K, a_stride, b_stride, c_stride, S: gl.constexpr):
    """`c = a @ b` for K > 0. A stride is that between rows, or between the columns of a transposed operand."""
    # A copy arrives once for each of its waves, and `arrive` once for each thread.
    threads: gl.constexpr = S.warps * _LANES
    operands = (
        _make_operand(a, S.down, SUBTILE, S.a_transposed, S),
        _make_operand(b, S.across, QUADRANT, not S.b_transposed, S),
        _make_barriers(S.stages, _COPIERS),
        _make_barriers(S.stages, threads),
    )
    results = (
        _make_ring(c, S.subtiles, SUBTILE, QUADRANT, False),
        _make_barriers(S.subtiles, threads),
        _make_barriers(S.subtiles, _COPIERS),
    )
    a = (a, K, M, a_stride) if S.a_transposed else (a, M, K, a_stride)
    b = (b, N, K, b_stride) if S.b_transposed else (b, K, N, b_stride)
    gl.warp_specialize(
        [
            (_multiply, (operands, results, M, N, K, S)),
            (_produce, (a, b, operands, M, N, K, S)),
            (_store, ((c, M, N, c_stride), results, M, N, S)),
        ],
        [_COPIERS, _COPIERS],
    )
