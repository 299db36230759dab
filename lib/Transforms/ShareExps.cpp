#include "warpweave/Analysis/Programs.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Fusion.h"
#include "warpweave/Transforms/Intervals.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_SHAREEXPS
#include "Transforms/Passes.h.inc"

namespace {

/// `guard ? 1 : exp(value - maximum)`, of which nothing has a second use.
struct Weight {
  static std::optional<Weight> of(Value weight) {
    auto choice = weight.getDefiningOp<SelectOp>();
    if (!choice || !weight.hasOneUse() ||
        constantReal(choice->getOperand(1)) != 1.0)
      return std::nullopt;
    // The hardware's exponential costs less than the selects that would
    // replace it.
    auto power = choice->getOperand(2).getDefiningOp<ExternCallOp>();
    if (!power || power.symbol() != "__nv_expf" || !power->hasOneUse())
      return std::nullopt;
    auto difference = power->getOperand(0).getDefiningOp<SubFOp>();
    if (!difference)
      return std::nullopt;
    return Weight{choice, power, difference};
  }

  Value guard() { return choice->getOperand(0); }
  Value value() { return difference->getOperand(0); }
  Value maximum() { return difference->getOperand(1); }

  SelectOp choice;
  ExternCallOp power;
  SubFOp difference;
};

/// An op that may end in a product, which a subtraction would take unrounded.
Operation *findUnrounded(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (SmallVector<Value> more = incomingValues(sources[i]); !more.empty())
      sources.insert_range(more);
    else if (op && keepsElements(op))
      sources.insert(op->getOperand(0));
    else if (op && !isa<ConstantOp, LoadOp, LocalLoadOp, DescriptorLoadOp,
                        ExtFOp, AddFOp, SubFOp>(op))
      return op;
  }
  return nullptr;
}

struct ShareExpsPass : impl::ShareExpsBase<ShareExpsPass> {
  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel)
      return;
    bool changed = false;
    kernel->walk([&](AddFOp sum) {
      for (int side : {0, 1})
        for (int at : {0, 1})
          changed |= succeeded(share(sum, side, at));
    });
    if (changed)
      eraseDeadCode(kernel);
  }

  /// Of `total * weight + weight`, with the product on that side and its weight
  /// `at` that one. One difference is 0, so their sum is the other. If it is
  /// NaN instead, so is the result, as it was before.
  LogicalResult share(AddFOp sum, int side, int at) {
    auto product = sum->getOperand(side).getDefiningOp<MulFOp>();
    if (!product || !product->hasOneUse() ||
        product->getBlock() != sum->getBlock())
      return failure();
    std::optional<Weight> first = Weight::of(product->getOperand(at)),
                          second = Weight::of(sum->getOperand(1 - side));
    if (!first || !second || first->guard() != second->guard() ||
        first->maximum() != second->maximum())
      return failure();
    auto maximum = first->maximum().getDefiningOp<SelectOp>();
    if (maximum && maximum->getOperand(1) != first->value())
      std::swap(first, second);
    if (!maximum || maximum->getOperand(1) != first->value() ||
        maximum->getOperand(2) != second->value())
      return failure();
    Decline decline(getArgument());
    if (Operation *op = findUnrounded(maximum.result()))
      return decline(op, "this may be fused with the subtraction of the "
                         "maximum, which then does not give 0");
    // The loop gets shorter, and so may be unrolled.
    if (ForOp loop = sum->getParentOfType<ForOp>())
      if (Operation *fickle = findFickleSum(loop))
        return decline(fickle, "this sum could be fused with another product");
    if (Operation *wait = findWaitForPrograms(kernelOf(getOperation())))
      return decline(wait, "programs may wait for each other, so the CTAs on "
                           "an SM must stay as many");
    IRBuilder builder(sum);
    Type type = sum.result().getType();
    Value exponent =
        builder.select(first->guard(), builder.real(0, type),
                       builder.binary<AddFOp>(first->difference.result(),
                                              second->difference.result()));
    Operation *power = builder.clone(*first->power);
    power->setOperand(0, exponent);
    Value one = builder.real(1, type), other = power->getResult(0),
          isFirst = maximum->getOperand(0);
    first->choice.result().replaceAllUsesWith(
        builder.select(isFirst, one, other));
    second->choice.result().replaceAllUsesWith(
        builder.select(isFirst, other, one));
    product->moveBefore(sum);
    report(getArgument(), /*applied=*/true, sum.getLoc(),
           "one exponential serves for two, as the other is of 0");
    return success();
  }
};

} // namespace
} // namespace warpweave::transforms
