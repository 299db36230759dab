#include "warpweave/Transforms/Fusion.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Programs.h"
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

/// Whether the values are computed from constants alone, through a loop whose
/// trip count is one too.
static bool becomeConstants(ValueRange values) {
  SetVector<Value> sources(llvm::from_range, values);
  bool passesLoop = false;
  for (size_t i = 0; i < sources.size(); ++i) {
    Value value = sources[i];
    auto argument = dyn_cast<BlockArgument>(value);
    Operation *op =
        argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
    if (auto loop = dyn_cast<ForOp>(op)) {
      if (!tripCount(loop))
        return false;
      passesLoop = true;
      if (value == loop.counter())
        sources.insert(loop.lower());
    } else if (isa<ReduceOp>(op) && argument) {
      sources.insert(
          op->getOperand(argument.getArgNumber() % op->getNumOperands()));
    } else if (isa<IfOp>(op) ||
               (isHoistable(op) && !mayReadSpecialRegister(op) &&
                !isa<ProgramIdOp, NumProgramsOp>(op))) {
      sources.insert_range(op->getOperands());
    } else {
      return false;
    }
    sources.insert_range(incomingValues(value));
  }
  return passesLoop;
}

Operation *findFoldable(Operation *root) {
  Operation *found = nullptr;
  root->walk([&](Operation *op) {
    if (isa<MulFOp>(op) ? becomeConstants(op->getOperands())
                        : isTranscendental(op) &&
                              becomeConstants(op->getOperands().take_back()))
      found = op;
    return WalkResult(failure(found));
  });
  return found;
}

} // namespace warpweave::transforms
