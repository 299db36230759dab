#include "warpweave/Transforms/Stacks.h"

#include "warpweave/Analysis/AxisInfo.h"
#include "warpweave/IR/Effects.h"

namespace warpweave::transforms {

ArrayRef<int64_t> shapeOf(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

static int rankOf(Value value) { return shapeOf(value).size(); }

bool worksBySlices(Operation *op, int dim) {
  if (isa<ConstantOp>(op))
    return constantInteger(op->getResult(0)) || constantReal(op->getResult(0));
  if (isa<DotOp>(op))
    return dim + 2 >= rankOf(op->getResult(0));
  if (isa<ReduceOp>(op))
    return rankOf(op->getResult(0)) > 0;
  if (isa<InlineAsmOp>(op))
    return effectOf(op) == Effect::None;
  return isElementwise(op) ||
         isa<LoadOp, MakeRangeOp, SplatOp, BroadcastOp, ExpandDimsOp, TransOp>(
             op);
}

int operandDim(OpOperand &use, int dim) {
  Operation *op = use.getOwner();
  // A dot's rows share its right operand, and its columns the left one.
  if (dim == kShared ||
      (isa<DotOp>(op) &&
       use.getOperandNumber() == (dim + 1 < rankOf(use.get()))) ||
      (isa<BroadcastOp>(op) &&
       cast<ShapedType>(use.get().getType()).getDimSize(dim) == 1))
    return kShared;
  if (auto expansion = dyn_cast<ExpandDimsOp>(op))
    return dim - (expansion.axis() < dim);
  if (auto reduction = dyn_cast<ReduceOp>(op))
    return dim + (reduction.axis() <= dim);
  if (auto transposition = dyn_cast<TransOp>(op))
    return transposition.order()[dim];
  return rankOf(use.get()) ? dim : 0;
}

Type stacked(Type type, int dim, int64_t extent) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (dim == kShared || !tensor)
    return dim == kShared ? type : RankedTensorType::get({extent}, type);
  SmallVector<int64_t> shape(tensor.getShape());
  shape[dim] = extent;
  return tensor.clone(shape);
}

Value spread(IRBuilder &builder, Value value, Type type, int dim) {
  auto whole = cast<RankedTensorType>(type);
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!tensor)
    return builder.convert<SplatOp>(value, whole.clone(value.getType()));
  SmallVector<int64_t> shape(tensor.getShape());
  for (int axis = 0; axis < whole.getRank(); ++axis) {
    if (axis == dim)
      continue;
    shape.insert(shape.begin() + axis, 1);
    value = builder.expandDims(value, axis, tensor.clone(shape));
  }
  return builder.convert<BroadcastOp>(value, tensor.clone(whole.getShape()));
}

void stackResults(Operation *copy, int dim, int64_t extent) {
  dropAxisHints(copy);
  for (Value value : copy->getResults())
    value.setType(stacked(value.getType(), dim, extent));
  if (auto constant = dyn_cast<ConstantOp>(copy))
    constant.retype(cast<RankedTensorType>(constant.result().getType()));
}

} // namespace warpweave::transforms
