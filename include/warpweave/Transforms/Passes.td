include "mlir/Pass/PassBase.td"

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
