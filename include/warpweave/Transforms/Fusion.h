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
/// decides whether those two are fused. On AMD, also a loop whose vanishing
/// init cannot be hidden.
Operation *findFickleSum(ForOp loop);

} // namespace warpweave::transforms
