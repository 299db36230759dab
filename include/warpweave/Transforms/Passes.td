include "mlir/Pass/PassBase.td"

def Survey : Pass<"survey", "mlir::ModuleOp"> {
  let summary = "Find what the choice of a kernel's schedule depends on";
  let description = [{
    Changes nothing. Its findings:

    - `may_wait`: a program may poll, and so wait for another. In a loop, that
      is an atomic, a volatile load or assembly whose result is used; a load of
      one address that a `while` loop tests; anywhere, assembly that branches or
      an extern function that is not libdevice's.
    - `flattens`, `specializes`: a loop has that hint of `tl.range`.
    - `loads_beside_stores`: Triton's pipeliner could move a load across a store.
    - `folds`: a loop with a constant trip count may round differently unrolled.
  }];
  let options = [
    Option<"rounding", "rounding", "bool", "false",
           "Also find `rounding`, a digest of each sum's layout and of the "
           "multiplications that can fuse">,
  ];
}

def MeasureLoops : Pass<"measure-loops", "mlir::ModuleOp"> {
  let summary = "Count the work of a kernel's dot loops, for the cost model";
  let description = [{
    Takes TTIR, and changes nothing. Each finding has a number for every
    innermost loop with a dot, other than those that run only an edge or a
    remainder; and a last number for all that lies outside such loops. A loop's
    numbers are of one iteration, without what does not change in it.

    - `products`: of the tensor cores, in terms of 16-bit operands.
    - `dots`; `rows`, the fewest of any; `operands`, their bytes; `integers`,
      the dots of integers. `waits`: those whose result other ops of the
      iteration need. `chained`: those whose left operand comes from another.
    - `loaded`: the bytes of tiles. Of those, `bulk` come by descriptors, `narrow`
      cannot be copied asynchronously, and `guarded` lie in a branch. Arithmetic
      changes the `converted`; the `staged` take a turn through registers, to be
      filled or transposed; the `reused` have several users; and the
      `indexed` have addresses that come from memory.
    - `batches`: the runs of such loads between dots. `levels`: the most loads in
      a row that a tile takes. `vectors`: the other loads. `stored`: bytes.
    - `addressing`, `arithmetic`, `special`: operations on elements. Of the first,
      `multiplied` are products and quotients. `reductions`.
    - `live`: the bytes of the tiles that are carried or that dots give.
      `results`: those of the dots' results and of their chained operands.
      `pointers`: the elements of the carried tiles of pointers.
    - `stages`: the loop's own `num_stages`, or 0.

    `trips0` and so on are the loops' trip counts as formulas, and `rounds` is
    that of a loop around the first. With `even`, a CTA could run several
    programs, which have the same work.
  }];
}

def AssumeApart : Pass<"assume-apart", "mlir::ModuleOp"> {
  let summary = "Let loads pass stores, for launches whose tensors lie apart";
  let description = [{
    Takes TTIR. It finds `written`, the parameters that stores start from, and
    `read`, those of the loads that can follow a store. If no parameter is among
    both, it marks the kernel, and later passes move those loads freely. The
    launch has to see that the two kinds of tensors share no memory.
  }];
  let options = [
    Option<"everyLoad", "every-load", "bool", "false",
           "Count all loads, for a program that several CTAs are to run">,
  ];
}

def KeepRows : Pass<"keep-rows", "mlir::ModuleOp"> {
  let summary = "Read a row once where several loops load it";
  let description = [{
    Takes the TTGIR that Triton's passes leave. Where loops that follow each
    other load the same blocks under the same mask, `cp.async` brings the row's
    first blocks into shared memory ahead of the first loop, and a copy of each
    loop takes them from there. The loops themselves load the other blocks, with
    eviction hints.

    A program keeps nothing unless its stores up to the last such loop lie apart
    from the row. A store to the block that the last loop has just loaded does
    not count.

    With `ctas`, a cluster runs each program and divides its blocks, if the loops
    carry only what their reductions give. `assume-apart{every-load}` must have
    run. The launch has to multiply the grid's first axis by the finding `ctas`.
  }];
  let options = [
    Option<"bytes", "bytes", "int", "16384",
           "A CTA's shared memory for all rows; with 0, it only gives hints">,
    Option<"ctas", "ctas", "int", "1", "Of a cluster">,
    Option<"batch", "batch", "int", "1",
           "Each part of a row has a multiple of so many blocks">,
    Option<"isAsync", "async", "bool", "true",
           "Copy by `cp.async`, and not through registers">,
    Option<"exact", "exact", "bool", "true",
           "Keep nothing if a copy of a loop could fuse other products with sums">,
  ];
}

def MeasureRows : Pass<"measure-rows", "mlir::ModuleOp"> {
  let summary = "Find what `keep-rows` could do";
  let description = [{
    It spoils the module. It finds `rows` if a loop loads what an earlier one did,
    also in TTIR. If a row can be kept, `blocks` is a formula for its
    length, and `sweep` has the bytes of a block, the loops, their transcendental
    ops on a block, whether a program can
    test its addresses itself, and whether a cluster can divide it. It finds
    `fickle` if a copy of a loop could fuse other products with sums, with 1 if
    `round-addends` may cure that; and `folds`, as `survey` does.
  }];
}

def CarryScalars : Pass<"carry-scalars", "mlir::ModuleOp"> {
  let summary = "Carry one number for a tensor whose elements stay equal";
  let description = [{
    Such is the count in Welford's algorithm. LLVM keeps a copy for each element
    of a thread, and so divides by each anew.
  }];
}

def ShareExps : Pass<"share-exps", "mlir::ModuleOp"> {
  let summary = "Compute one exponential where an online softmax has two";
  let description = [{
    In `total * exp(a - m) + exp(b - m)`, where `m` is `a` or `b`, one of them
    is 1. It takes the form whose exponentials are libdevice's and have a common
    guard, and keeps its bits.
  }];
}

def RoundAddends : Pass<"round-addends", "mlir::ModuleOp"> {
  let summary = "Keep a product in fp32 from the sums of a later loop";
  let description = [{
    Such is `total / n` in `x - total / n`. `ptxas` may fuse it with them or not,
    so this has stock's bits only if the machine code shows that stock's does not.
  }];
}

def BatchLoads : Pass<"batch-loads", "mlir::ModuleOp"> {
  let summary = "Start the loads of several iterations together";
  let description = [{
    Takes the TTGIR that Triton's passes leave, and keeps its layouts. An
    innermost loop gets an unrolled copy, which starts with all its loads. If it
    does not store, the iterations' reductions become one with several operands,
    and share its barriers. The loop itself runs what is left: all of it, if a
    test of the addresses finds that a store may reach a load.
  }];
  let options = [
    Option<"count", "count", "int", "4", "The iterations of a batch, at most">,
    Option<"exact", "exact", "bool", "true",
           "Leave a loop alone if a copy could fuse other products with sums">,
  ];
}

def NestReturns : Pass<"nest-returns", "mlir::ModuleOp"> {
  let summary = "Turn early returns into branches around the rest of a kernel";
  let description = [{
    Afterwards the kernel has one block. It declines where branches join.
  }];
}

def RecoverCountedLoops : Pass<"recover-counted-loops", "mlir::ModuleOp"> {
  let summary = "Make for loops of the while loops around MMAs that only count";
  let description = [{
    Takes a loop whose test has no effect, and compares a counter that only
    rises with a bound that the loop does not change. The new loop has one
    stage, as Triton would not have pipelined the old one.
  }];
  let statistics = [
    Statistic<"loopsRecovered", "loops-recovered", "Loops that now count">,
  ];
}

def NarrowIndices : Pass<"narrow-indices", "mlir::ModuleOp"> {
  let summary = "Compare tiles of 64-bit indices in 32 bits";
  let description = [{
    Where both sides of a signed comparison are a scalar plus small offsets, and
    no sum can wrap, it compares the offsets with the scalars' distance. Masks
    that always hold become constants. No dead code is left.
  }];
}

def GuessStrides : Pass<"guess-strides", "mlir::ModuleOp"> {
  let summary = "Give a kernel a copy of itself for strides that are 1";
  let description = [{
    Takes TTIR. Where a dot loop loads a tile with no provably adjacent
    elements, and just one of the tile's strides is a parameter that may be 1,
    the kernel tests that at run time. If all such strides are 1, it runs a copy
    of its body that has them as constants; otherwise it runs the original.

    It declines where Triton's pipeliner could move a load that this widens
    across a store, and expects `membar` or `order-global-accesses` to run
    later.
  }];
  let options = [
    Option<"numStages", "num-stages", "int", "0",
           "If not 0, the most stages that the copy's loops may have">,
  ];
}

def FoldScales : Pass<"fold-scales", "mlir::ModuleOp"> {
  let summary = "Take multiplications out of an online softmax";
  let description = [{
    Takes TTIR, and changes how results round. In a loop with a dot:

    - `exp(x - max(x))` becomes an `exp2`, which flushes results under 2^-126.
    - If the scores are scaled, the weights are narrowed, and the maximum serves
      nothing but such differences, then scores and maximum are kept in base 2,
      and the scales become one. The largest score still gets the weight 1
      exactly, as its product is not fused.
    - In `acc = acc * a + dot(weights, v) * s` from 0, with narrowed weights of
      16 bits, the MMA accumulates, and `s` is applied once after the loop.
  }];
  let options = [
    Option<"usePtx", "use-ptx", "bool", "false",
           "Keep a product rounded by PTX, which scores in base 2 need">,
  ];
}

def UniformScales : Pass<"uniform-scales", "mlir::ModuleOp"> {
  let summary = "Load once what a group size makes the same across a tile";
  let description = [{
    Takes TTIR. Where a dot loop loads through `index // group`, and a group is a
    whole number of tiles, the load gets one lane along that dimension and is
    broadcast. The finding `scale_guard` is what the launch has to test for that.

    Triton's canonicalizer should follow.
  }];
  let options = [
    Option<"reorder", "reorder", "bool", "false",
           "Make `dot * (a * b)` of `dot * a * b`, where `a * b` has one value "
           "in each row or column">,
  ];
}

def SpreadTiles : Pass<"spread-tiles", "mlir::ModuleOp"> {
  let summary = "Give each tile of a persistent loop a program of its own";
  let description = [{
    Takes TTIR, after `assume-apart`, and a loop with a dot that starts at the
    program's id on the first axis. The launch has to evaluate the finding
    `tile_guard`, which tests that the loop takes each tile once and that no two
    tiles store to the same elements. Its expression `tiles` is the new grid.
  }];
}

def MergePrograms : Pass<"merge-programs", "mlir::ModuleOp"> {
  let summary = "Run neighbouring programs that load the same tiles as one";
  let description = [{
    Takes TTIR, and changes the layouts by which sums round. The first CTAs along
    one axis of the grid each take a group of programs; the others exit.

    A CTA computes each program's scalars, up to its early returns. Those on
    which the dots' right operands depend are the keys. Programs with equal keys
    run together, with their rows stacked in each tile; a group takes one such
    run for each value of its keys.

    Tiles that `recover-descriptors` gave to TMA are stacked by a taller box, so
    their programs run together only if their rows follow each other.

    Where a loop's upper bound or a mask on a shared tile differs, the programs
    share the iterations in which those agree, and then finish one by one.

    Stores must follow all loads. The finding `warps` is what the kernel has to
    be compiled for at least; `group` has the axis and the programs of a group.
    If keys come from a search, `run` is a formula for how many neighbours agree
    on them; if from a quotient of the program's number, `period` is its divisor.
    In a planned GEMM, `keys` are expressions of `key_guard` where a launch can
    compute them.
    Triton's canonicalizer should follow, and then `membar`.
  }];
  let options = [
    Option<"rows", "rows", "int", "64", "The rows of a merged dot, at most">,
    Option<"planned", "planned", "bool", "false",
           "Expect a CTA for each group, and the programs along the axis as a "
           "last argument">,
    Option<"exact", "exact", "bool", "false",
           "Copy no loop in which another product could then be fused">,
  ];
}

def SplitLoops : Pass<"split-loops", "mlir::ModuleOp"> {
  let summary = "Give a dot loop a main part with no masks";
  let description = [{
    Takes TTIR. Where a mask compares integers that are linear in the loop's
    counter, code ahead of the loop finds the iterations in which it is true in
    all elements. Afterwards:

    - Those iterations run in a copy of the loop, whose loads, stores, selects
      and branches have constants for such masks. The rest run in masked copies
      ahead of it and behind it, in their old order.
    - Iterations at either end are skipped if a mask that is all false leaves
      them with no effect, as under an `if` on its reduction.
    - If some index may wrap, the last copy runs the whole loop.
    - The same multiplications fuse with additions as before. A select or a
      branch on which that may depend keeps its mask.

    Triton's canonicalizer should follow, and then `membar` or
    `order-global-accesses`.
  }];
  let options = [
    Option<"usePtx", "use-ptx", "bool", "false",
           "Keep a product rounded by PTX, so that its select can go">,
  ];
  let statistics = [
    Statistic<"loopsSplit", "loops-split", "Loops with a mask-free part">,
  ];
}

def WidenLoops : Pass<"widen-loops", "mlir::ModuleOp"> {
  let summary = "Give an online softmax more keys in an iteration";
  let description = [{
    Takes TTIR, and changes how results round. It takes a loop that carries a
    running maximum and sums that shrink with it, and whose scores have no mask.
    Its result must be stored no wider than its weights are. A copy of it
    runs several iterations as one, with their tiles side by side.
    The iterations that are left over go to the edge that `split-loops` put
    behind it, or else to the old loop.

    Triton's canonicalizer should follow, and then `membar` or
    `order-global-accesses`.
  }];
  let options = [
    Option<"keys", "keys", "int", "128", "The keys of an iteration">,
  ];
}

def LongestFirst : Pass<"longest-first", "mlir::ModuleOp"> {
  let summary = "Start the programs with the most work first";
  let description = [{
    Where a dot loop grows with a program's number along an axis of the grid,
    and none shrinks, each CTA runs the program at the other end of that axis.
    Where no loop does, a bound from a table is taken to rise with its index.
    It declines if programs may wait for each other, or if there is an atomic,
    a call, or PTX that reads a special register.
  }];
}

def OrderGlobalAccesses : Pass<"order-global-accesses", "mlir::ModuleOp"> {
  let summary = "Put a barrier between a program's accesses to global memory";
  let description = [{
    Takes TTIR. Afterwards a `tl.debug_barrier()` lies between any two accesses
    of which one writes, and none that the pass placed can be taken out. Their
    order then holds under any layout and any depth of Triton's pipeliner.
  }];
  let statistics = [
    Statistic<"barriersPlaced", "barriers-placed", "Barriers placed">,
  ];
}

def MakePersistent : Pass<"make-persistent", "mlir::ModuleOp"> {
  let summary = "Let a CTA run several programs of the grid as it is launched";
  let description = [{
    Puts the kernel's body in a loop over programs, each of which runs once in
    some CTA. It declines if programs may wait for each other, return early,
    differ in their MMAs' trip counts or make descriptors of their own. With
    `uneven` they may differ, and every second wave is then dealt backwards.

    A `pipe.schedule` on the kernel says whether to do so, and takes the place
    of the options. It expects `membar` to run later.
  }];
  let options = [
    Option<"ctasPerSm", "ctas-per-sm", "int", "1", "The CTAs that fit on an SM">,
    Option<"grouped", "grouped", "bool", "false",
           "Take the grid's first two axes in grouped order, for L2">,
    Option<"uneven", "uneven", "bool", "false",
           "Also take programs that differ in work">,
  ];
}

def PartitionLoops : Pass<"partition-loops", "mlir::ModuleOp"> {
  let summary = "Split a planned kernel into a producer and a consumer";
  let description = [{
    Carries out the plan in the kernel's `pipe.*` attributes; without one it
    does nothing. Afterwards a `pipe.partition` holds:

    - a producer, which repeats the control flow and the addresses in layouts of
      its own, and fills the rings;
    - a consumer, which is the original code with its layouts. It acquires each
      slot as late as it can, and releases it after its last reader.

    Rings without buffers keep the loads on their side of each store.
  }];
}

def PrefetchIndices : Pass<"prefetch-indices", "mlir::ModuleOp"> {
  let summary = "Load a gather's indices one iteration ahead of its copies";
  let description = [{
    Takes the loops of a producer; or in a kernel with none, those with a dot.
    Where the counter alone gives the address of a load that a tile's address
    needs, each iteration makes the next one's, under a mask that the last one
    fails. It declines a loop that stores, or waits for the consumer's stores.
  }];
}

def GuardFlatten : Pass<"guard-flatten", "mlir::ModuleOp"> {
  let summary = "Make tl.range(flatten=True) keep a loop nest's values";
  let description = [{
    Runs right ahead of Triton's loop fusion, on each nest of two loops that it
    would fuse, and brings the nest into the form that the fusion assumes:

    - Each loop's trip count is `ceil((upper - lower) / step)` in signed
      arithmetic. An upper bound is clamped to the lower one; where the
      difference could wrap, or the step is not known to be positive, the loop
      counts its iterations from 0 instead.
    - A value that the outer loop carries changes only after its last reader.
      The pass adds copies for that, which Triton folds after the fusion.
    - A bound that is loaded is not read unless the outer loop runs.

    The hint is dropped from a nest whose inner loop does not depend on the
    outer one, whose counters have fewer than 32 bits, or in which the
    fusion or the pipeliner could reorder a store and another access through the
    same argument.
  }];
  let options = [
    Option<"refuse", "refuse", "std::string", "\"\"",
           "Drop every hint with this reason, which a later pass found">,
  ];
  let statistics = [
    Statistic<"nestsKept", "nests-kept", "Nests that Triton may flatten">,
    Statistic<"hintsDropped", "hints-dropped", "Nests that stay nested">,
  ];
}

def SplitByteShuffles : Pass<"split-byte-shuffles", "mlir::ModuleOp"> {
  let summary = "Keep Triton 3.6 and 3.7 from misplacing bytes across lanes";
  let description = [{
    Those releases pack four elements of up to 8 bits into a word for a
    `ttg.convert_layout` that goes by warp shuffles. If it trades a register bit
    with a lane bit, and the two bits that number a word's elements change
    places or rotate with that lane bit, they put the elements back wrongly.

    The pass does the exchange of those two bits first, in a conversion of its
    own that stays inside each thread. It runs right ahead of the lowering, on
    the conversions that have both their layouts as linear ones in the
    attributes `ww.from` and `ww.to`, and removes those.
  }];
  let statistics = [
    Statistic<"conversionsSplit", "conversions-split", "Conversions split">,
  ];
}
