// LLVM and `ptxas` fuse a product with a sum that follows it in one block. A
// mask can stand in their way, or lead LLVM to move them.
#include "SplitLoops.h"
#include "mlir/IR/TypeUtilities.h"

namespace warpweave::transforms {
namespace {

/// Whether a product enters or leaves the branch.
bool partsProduct(IfOp branch) {
  auto isParted = [&](Operation *op) {
    return any_of(op->getOperands(), [&](Value operand) {
      return isProduct(operand) &&
             (isa<YieldOp>(op) || (isa<AddFOp, SubFOp>(op) &&
                                   !branch->isAncestor(sourceOf(operand))));
    });
  };
  return branch
      ->walk([&](Operation *op) { return WalkResult(failure(isParted(op))); })
      .wasInterrupted();
}

bool isMasked(Value value) {
  Operation *op = sourceOf(value);
  return isa_and_nonnull<SelectOp>(op) &&
         !isa_and_nonnull<CmpFOp>(sourceOf(op->getOperand(0)));
}

/// LLVM moves arithmetic into a select if its other operand is a constant, or
/// comes from a select on the same condition.
bool drawsArithmeticIn(Value selected) {
  return any_of(selected.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (keepsElements(user) || isa<ExtFOp, TruncFOp>(user))
      return drawsArithmeticIn(user->getResult(0));
    if (!isa<AddFOp, SubFOp, MulFOp, DivFOp>(user))
      return false;
    Value other = user->getOperand(1 - use.getOperandNumber());
    return isConstant(other) || isMasked(other);
  });
}

LogicalResult keepSelected(Operation *select, unsigned side, bool usePtx) {
  Value kept = select->getOperand(side);
  if (!isConstant(select->getOperand(3 - side)))
    return failure();
  // Arithmetic with another constant may vanish, and let its neighbours fuse.
  if (isConstant(kept))
    return success(isZeroBits(kept) &&
                   all_of(select->getUsers(), llvm::IsaPred<AddFOp>));
  if (!isProduct(kept))
    return success(!isa_and_nonnull<BitcastOp, SelectOp>(sourceOf(kept)));
  auto product = kept.getDefiningOp<MulFOp>();
  if (!usePtx || !product || !getElementTypeOrSelf(kept).isF32())
    return failure();
  select->setOperand(side, IRBuilder(product).roundedProduct(
                               product->getOperand(0), product->getOperand(1)));
  return success();
}

} // namespace

bool isConstant(Value value) {
  return isa_and_nonnull<ConstantOp>(sourceOf(value));
}

LogicalResult keepRounding(Operation *masked, bool truth, bool usePtx) {
  if (auto branch = dyn_cast<IfOp>(masked))
    return failure(partsProduct(branch));
  if (isa<StoreOp>(masked) ||
      !isa<FloatType>(getElementTypeOrSelf(masked->getResult(0))))
    return success();
  // On NVIDIA's targets, a masked load is PTX and no select.
  if (isa<LoadOp>(masked))
    return success(usePtx || !drawsArithmeticIn(masked->getResult(0)));
  return success(!drawsArithmeticIn(masked->getResult(0)) &&
                 succeeded(keepSelected(masked, truth ? 1 : 2, usePtx)));
}

} // namespace warpweave::transforms
