// A scaled dot needs a second accumulator, and a pass over it in each
// iteration. A scale that never changes can wait for the loop's end.
#include "FoldScales.h"
#include "mlir/IR/TypeUtilities.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Indices.h"

namespace warpweave::transforms {
namespace {

/// Tensor cores add less exactly than fp32 does, which shows only beside exact
/// operands; and in fp8 they keep fewer bits.
bool mayAccumulate(DotOp dot, ForOp loop) {
  auto narrowing = dot->getOperand(0).getDefiningOp<TruncFOp>();
  return narrowing && loop->isAncestor(narrowing) &&
         getElementTypeOrSelf(narrowing.result()).getIntOrFloatBitWidth() ==
             16 &&
         getElementTypeOrSelf(dot.result()).isF32() &&
         isZeroBits(dot->getOperand(2)) && dot->hasOneUse();
}

/// Whether `value` is `carried` times something else, or just that.
bool isProportional(Value value, Value carried) {
  auto product = value.getDefiningOp<MulFOp>();
  return carried.hasOneUse() && value.hasOneUse() &&
         (value == carried ||
          (product && llvm::is_contained(product->getOperands(), carried)));
}

bool isInvariant(Value factor, ForOp loop) {
  return constantReal(factor) ||
         isDefinedOutside(factor.getDefiningOp()->getOperand(0), loop);
}

/// A loop with no iteration leaves 0, whatever the factor is.
void scaleResult(ForOp loop, Value result, Value factor) {
  IRBuilder builder = IRBuilder::after(loop);
  Value runs = builder.compare(loop.isUnsigned() ? Compare::ult : Compare::slt,
                               loop.lower(), loop.upper());
  Value scale = scalarOf(builder, factor);
  scale = builder.select(runs, scale, builder.real(1, scale.getType()));
  Value scaled =
      builder.binary<MulFOp>(result, splatLike(builder, scale, result));
  result.replaceAllUsesExcept(scaled, scaled.getDefiningOp());
}

bool accumulate(ForOp loop, unsigned index) {
  auto sum = loop.yield()->getOperand(index).getDefiningOp<AddFOp>();
  if (!sum || !sum->hasOneUse() || !isZeroBits(loop.inits()[index]))
    return false;
  for (unsigned side : {0, 1}) {
    Value term = sum->getOperand(side), earlier = sum->getOperand(1 - side);
    Scaling scaling = scalingOf(term);
    auto dot = scaling ? scaling.tensor.getDefiningOp<DotOp>() : DotOp();
    if (!dot || !term.hasOneUse() || !mayAccumulate(dot, loop) ||
        !isInvariant(scaling.factor, loop) ||
        !isProportional(earlier, loop.carried()[index]))
      continue;
    dot->moveBefore(sum);
    dot->setOperand(2, earlier);
    sum.result().replaceAllUsesWith(dot.result());
    scaleResult(loop, loop->getResult(index), scaling.factor);
    sum->erase();
    term.getDefiningOp()->erase();
    report(kFoldScales, /*applied=*/true, dot.getLoc(),
           "this dot accumulates in the MMA, and is scaled after the loop");
    return true;
  }
  return false;
}

} // namespace

bool accumulateInDots(ForOp loop) {
  bool changed = false;
  for (unsigned index = 0; index < loop->getNumResults(); ++index)
    changed |= accumulate(loop, index);
  return changed;
}

} // namespace warpweave::transforms
