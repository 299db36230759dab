#include "FoldScales.h"

#include "mlir/IR/TypeUtilities.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_FOLDSCALES
#include "Transforms/Passes.h.inc"

Scaling scalingOf(Value value) {
  auto product = value.getDefiningOp<MulFOp>();
  if (!product || !isa<RankedTensorType>(value.getType()))
    return {};
  for (unsigned side : {1, 0})
    if (Value factor = product->getOperand(side);
        constantReal(factor) || factor.getDefiningOp<SplatOp>())
      return {product->getOperand(1 - side), factor};
  return {};
}

Value scalarOf(IRBuilder &builder, Value factor) {
  if (std::optional<double> constant = constantReal(factor))
    return builder.real(*constant, getElementTypeOrSelf(factor));
  return factor.getDefiningOp()->getOperand(0);
}

namespace {

struct FoldScalesPass : impl::FoldScalesBase<FoldScalesPass> {
  using FoldScalesBase::FoldScalesBase;

  void runOnOperation() override {
    for (FuncOp function : functionsOf(getOperation())) {
      bool changed = foldSoftmaxes(function, usePtx);
      function->walk([&](ForOp loop) { changed |= accumulateInDots(loop); });
      if (changed)
        eraseDeadCode(function);
    }
  }
};

} // namespace
} // namespace warpweave::transforms
