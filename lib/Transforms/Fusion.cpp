#include "warpweave/Transforms/Fusion.h"

#include "mlir/IR/TypeUtilities.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"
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

/// `ptxas` ends a quotient with a product.
static bool mayEndInProduct(Value value) {
  return isa_and_nonnull<MulFOp, DivFOp>(sourceOf(value));
}

Operation *findFickleSum(ForOp loop) {
  Operation *found = findSumOfTwoProducts(loop);
  auto crosses = [&](Value addend) {
    while (addend.getDefiningOp() && keepsElements(addend.getDefiningOp()))
      addend = addend.getDefiningOp()->getOperand(0);
    return llvm::is_contained(loop.carried(), addend)
               ? any_of(incomingValues(addend), mayEndInProduct)
               : isDefinedOutside(addend, loop) && mayEndInProduct(addend);
  };
  loop->walk([&](Operation *op) {
    if (isa<AddFOp, SubFOp>(op) && any_of(op->getOperands(), crosses))
      found = op;
  });
  return found;
}

SmallVector<Value> roundAddends(Operation *root) {
  SetVector<Value> products;
  root->walk([&](Operation *sum) {
    Operation *loop = isa<AddFOp, SubFOp>(sum) ? loopAround(sum) : nullptr;
    for (Value addend : loop ? ValueRange(sum->getOperands()) : ValueRange())
      if (getElementTypeOrSelf(addend).isF32() && mayEndInProduct(addend) &&
          !loop->isAncestor(sourceOf(addend)))
        products.insert(sourceOf(addend)->getResult(0));
  });
  for (Value product : products) {
    Operation *source = product.getDefiningOp();
    Value hidden = IRBuilder::after(source).opaque(product);
    product.replaceUsesWithIf(hidden, [&](OpOperand &use) {
      return keepsElements(use.getOwner()) ||
             loopAround(use.getOwner()) != loopAround(source);
    });
  }
  return products.takeVector();
}

} // namespace warpweave::transforms
