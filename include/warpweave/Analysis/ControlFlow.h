// Control flow between ops, alike for `scf` regions and for `cf` blocks.
#pragma once

#include "mlir/Analysis/CFGLoopInfo.h"
#include "mlir/IR/Dominance.h"
#include "warpweave/IR/Ops.h"

namespace warpweave {

/// The ops that can run right after `op`.
SmallVector<Operation *, 2> nextOps(Operation *op);

/// The ops that can run from one of `starts` on. A path ends at an op that
/// `stops` it, which is among them.
SetVector<Operation *> opsFrom(ArrayRef<Operation *> starts,
                               function_ref<bool(Operation *)> stops = {});

class LoopNests {
public:
  /// The loops around `op`, outermost first. Each is named by the op that
  /// enters it: an `scf` loop, or the branch to a loop's header. A loop with
  /// several such branches is named by its header's first op.
  SmallVector<Operation *> around(Operation *op);

private:
  DominanceInfo dominance;
  DenseMap<Region *, std::unique_ptr<CFGLoopInfo>> loops;
};

} // namespace warpweave
