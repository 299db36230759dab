#include "warpweave/Transforms/Fusion.h"

#include "warpweave/Transforms/Intervals.h"

namespace warpweave::transforms {

Operation *sourceOf(Value value) {
  Operation *op = value.getDefiningOp();
  return op && keepsElements(op) ? sourceOf(op->getOperand(0)) : op;
}

bool isProduct(Value value) { return isa_and_nonnull<MulFOp>(sourceOf(value)); }

Operation *findSumOfTwoProducts(Operation *loop) {
  Operation *found = nullptr;
  loop->walk([&](Operation *op) {
    if (isa<AddFOp, SubFOp>(op) && all_of(op->getOperands(), isProduct))
      found = op;
  });
  return found;
}

} // namespace warpweave::transforms
