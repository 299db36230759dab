#include "mlir/IR/TypeUtilities.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Indices.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_CARRYSCALARS
#include "Transforms/Passes.h.inc"

namespace {

/// The tensors that a carried one is computed from, if all have equal elements.
class Cycle {
public:
  Cycle(ForOp loop, Value carried) {
    unsigned at = positionOf(carried);
    values.insert(carried);
    values.insert(loop->getResult(at));
    uses = {&loop->getOpOperand(ForOp::kBounds + at),
            &loop.yield()->getOpOperand(at)};
    for (size_t i = 0; holds && i < uses.size(); ++i) {
      Value value = uses[i]->get();
      Operation *op = value.getDefiningOp();
      if (!isa<RankedTensorType>(value.getType()) || isUniform(value) ||
          constantReal(value) || !values.insert(value))
        continue;
      // A product could come to be fused otherwise.
      holds = op && loop->isAncestor(op) && isa<IfOp, SelectOp, AddFOp>(op);
      if (holds && isa<IfOp>(op))
        for (Region &side : op->getRegions())
          uses.push_back(&side.front().back().getOpOperand(positionOf(value)));
      else if (holds)
        llvm::append_range(uses, llvm::make_pointer_range(op->getOpOperands()));
    }
  }

  void narrow() {
    for (OpOperand *use : uses) {
      Value value = use->get();
      if (values.contains(value) || !isa<RankedTensorType>(value.getType()))
        continue;
      IRBuilder builder(use->getOwner());
      use->set(constantReal(value) ? builder.real(*constantReal(value),
                                                  getElementTypeOrSelf(value))
                                   : uniformValue(builder, value));
    }
    for (Value value : values) {
      Operation *op = value.getDefiningOp();
      IRBuilder builder = op ? IRBuilder::after(op)
                             : IRBuilder(&value.getParentBlock()->front());
      Operation *splat = builder.make<SplatOp>(value.getType(), value);
      value.setType(getElementTypeOrSelf(value));
      value.replaceUsesWithIf(splat->getResult(0), [&](OpOperand &use) {
        return use.getOwner() != splat && !llvm::is_contained(uses, &use);
      });
    }
  }

  bool holds = true;

private:
  SetVector<Value> values;
  SmallVector<OpOperand *> uses;
};

struct CarryScalarsPass : impl::CarryScalarsBase<CarryScalarsPass> {
  void runOnOperation() override {
    bool changed = false;
    getOperation()->walk([&](ForOp loop) {
      for (Value carried : loop.carried()) {
        auto type = dyn_cast<RankedTensorType>(carried.getType());
        if (!type || !type.getElementType().isF32() ||
            type.getNumElements() == 1)
          continue;
        if (Cycle cycle(loop, carried); cycle.holds) {
          cycle.narrow();
          changed = true;
          report(getArgument(), /*applied=*/true, loop.getLoc(),
                 "this loop carries one number for " +
                     Twine(type.getNumElements()) + " equal ones");
        }
      }
    });
    if (changed)
      eraseDeadCode(kernelOf(getOperation()));
  }
};

} // namespace
} // namespace warpweave::transforms
