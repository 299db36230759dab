#include "warpweave/Transforms/Indices.h"

namespace warpweave {
namespace {

/// Whether the op adds to a range the zero that keeps it inside a producer.
bool isHiddenRange(Operation *op) {
  if (!isa<AddIOp>(op) || !op->getOperand(0).getDefiningOp<MakeRangeOp>())
    return false;
  auto splat = op->getOperand(1).getDefiningOp<SplatOp>();
  return splat && isOpaqueZero(splat->getOperand(0));
}

Addends opaque(Value tensor) {
  return {{}, tensor, {}, Addends::kLargest, std::nullopt};
}

/// How many adjacent elements all threads hold before a thread's come again.
int64_t periodOf(Attribute encoding, int64_t dim = 0) {
  Layout layout(encoding);
  if (layout.kind() == Layout::Slice)
    return periodOf(layout.parent(), dim + (dim >= layout.integer("dim")));
  if (layout.kind() != Layout::Blocked)
    return Addends::kLargest;
  return layout.integers("sizePerThread")[dim] *
         layout.integers("threadsPerWarp")[dim] *
         layout.integers("warpsPerCTA")[dim];
}

Addends add(IRBuilder &builder, const Addends &a, const Addends &b) {
  auto sum = [&](Value left, Value right) {
    return left && right ? builder.binary<AddIOp>(left, right)
           : left        ? left
                         : right;
  };
  Addends total{sum(a.scalar, b.scalar), sum(a.rest, b.rest),
                sum(a.steps, b.steps), std::min(a.alignment, b.alignment),
                std::nullopt};
  if (a.most && b.most && *a.most + *b.most < Addends::kLargest)
    total.most = *a.most + *b.most;
  return total;
}

} // namespace

bool isReshaping(Operation *op) {
  return isa_and_nonnull<BroadcastOp, ExpandDimsOp, TransOp>(op);
}

Value withoutReshaping(Value tensor) {
  while (isReshaping(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

bool isUniform(Value tensor) {
  return withoutReshaping(tensor).getDefiningOp<SplatOp>() ||
         constantInteger(withoutReshaping(tensor));
}

Value uniformValue(IRBuilder &builder, Value tensor) {
  tensor = withoutReshaping(tensor);
  if (auto splat = tensor.getDefiningOp<SplatOp>())
    return splat->getOperand(0);
  return builder.constant(*constantInteger(tensor),
                          cast<ShapedType>(tensor.getType()).getElementType());
}

Value splatLike(IRBuilder &builder, Value scalar, Value tensor) {
  return builder.convert<SplatOp>(
      scalar, cast<ShapedType>(tensor.getType()).clone(scalar.getType()));
}

int64_t IndexSplitter::alignmentOf(Value uniform) const {
  return std::min(Addends::kLargest,
                  axes.axisOf(withoutReshaping(uniform), 0).divisibility);
}

Addends IndexSplitter::split(Value tensor) {
  if (auto found = known.find(tensor); found != known.end())
    return found->second;
  Operation *op = tensor.getDefiningOp();
  if (!op || op->getNumResults() != 1)
    return opaque(tensor);
  IRBuilder builder = IRBuilder::after(op);
  Addends addends = compute(builder, op);
  return known[tensor] = addends;
}

Addends IndexSplitter::splitRange(IRBuilder &builder, MakeRangeOp range) {
  Addends addends = opaque(range.result());
  if (range.start() >= 0 && range.end() <= Addends::kLargest)
    addends.most = range.end() - 1;
  int64_t period =
      periodOf(cast<RankedTensorType>(range.result().getType()).getEncoding());
  if (findSteps && period < range.end() - range.start()) {
    auto masked = [&](int64_t mask) {
      return builder.binary<AndIOp>(
          range.result(),
          splatLike(builder, builder.i32(mask), range.result()));
    };
    addends.rest = masked(period - 1);
    addends.steps = masked(-period);
  }
  return addends;
}

Addends IndexSplitter::scale(IRBuilder &builder, Addends addends,
                             Value factor) {
  if (addends.scalar)
    addends.scalar =
        builder.binary<MulIOp>(addends.scalar, uniformValue(builder, factor));
  for (Value *part : {&addends.rest, &addends.steps})
    if (*part)
      *part = builder.binary<MulIOp>(*part, factor);
  addends.alignment =
      std::min(Addends::kLargest, addends.alignment * alignmentOf(factor));
  std::optional<int64_t> by = constantInteger(withoutReshaping(factor));
  if (addends.most > 0)
    addends.most = by && *by >= 0 && *by < Addends::kLargest / *addends.most
                       ? std::optional(*addends.most * *by)
                       : std::nullopt;
  return addends;
}

Addends IndexSplitter::compute(IRBuilder &builder, Operation *op) {
  Value result = op->getResult(0);
  if (isUniform(result))
    return {uniformValue(builder, result), {}, {}, alignmentOf(result)};
  if (auto range = dyn_cast<MakeRangeOp>(op))
    return splitRange(builder, range);
  if (isHiddenRange(op)) {
    Addends addends = split(op->getOperand(0));
    addends.rest = builder.binary<AddIOp>(addends.rest, op->getOperand(1));
    return addends;
  }
  if (isa<AddIOp>(op)) {
    Addends left = split(op->getOperand(0));
    return add(builder, left, split(op->getOperand(1)));
  }
  if (isa<MulIOp>(op))
    for (unsigned side : {0, 1})
      if (isUniform(op->getOperand(side)))
        return scale(builder, split(op->getOperand(1 - side)),
                     op->getOperand(side));
  if (!isReshaping(op) && !isa<ExtSIOp>(op))
    return opaque(result);

  Addends addends = split(op->getOperand(0));
  if (isa<ExtSIOp>(op)) {
    if (!addends.isExact() || elementBits(op->getOperand(0).getType()) < 32)
      return opaque(result);
    if (addends.scalar)
      addends.scalar = builder.convert<ExtSIOp>(
          addends.scalar, cast<ShapedType>(result.getType()).getElementType());
  }
  for (Value *part : {&addends.rest, &addends.steps}) {
    if (!*part)
      continue;
    Operation *same = builder.remake(op, result.getType());
    same->setOperand(0, *part);
    dropAxisHints(same);
    *part = same->getResult(0);
  }
  return addends;
}

} // namespace warpweave
