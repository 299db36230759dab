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

/// Hides each product in fp32 from the sums of later loops, and returns them.
SmallVector<Value> roundAddends(Operation *root);

} // namespace warpweave::transforms
