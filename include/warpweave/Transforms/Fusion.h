// What a rewrite must know of how products are fused with sums.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave::transforms {

/// The op that gives the value's elements, or null.
Operation *sourceOf(Value value);
bool isProduct(Value value);

/// A sum of two products, or null. LLVM fuses one of them, and may choose the
/// other in a copy of the loop.
Operation *findSumOfTwoProducts(Operation *loop);

/// That, or a sum whose product comes from outside its iteration. Unrolling
/// decides whether those two are fused.
Operation *findFickleSum(ForOp loop);

/// An op that rounds, on numbers which change by the iteration and are
/// constants once a loop is unrolled in full; or null. `ptxas` then computes it
/// itself, with other bits than the hardware's, so no change to the kernel is
/// safe.
Operation *findFoldable(Operation *root);

} // namespace warpweave::transforms
