// Kernels that guard against overflow count in 64 bits, for each element. Yet
// the elements of a tile's indices differ by little, and its start is a scalar.
#include "warpweave/Transforms/Indices.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_NARROWINDICES
#include "Transforms/Passes.h.inc"

namespace {

/// How far `high` lies above `low`, up to a limit, in 32 bits; else 0.
Value excess(IRBuilder &builder, Value high, Value low) {
  Value distance = builder.binary<MinUIOp>(
      builder.binary<SubIOp>(high, low),
      builder.constant(Addends::kLargest, low.getType()));
  return builder.select(
      builder.compare(Compare::sgt, high, low),
      builder.convert<TruncIOp>(distance, builder.getI32Type()),
      builder.i32(0));
}

/// `a + x < b + y` is `x < y + (b - a)` if no sum wraps. Where `b - a` is
/// beyond the reach of `x` and `y`, any such distance gives the same answers.
void narrow(CmpIOp compare, Addends x, Addends y) {
  IRBuilder builder(compare);
  Type narrowed =
      cast<ShapedType>(compare.result().getType()).clone(builder.getI32Type());
  bool swapped = !x.rest;
  if (swapped)
    std::swap(x, y);
  for (Addends *side : {&x, &y})
    if (!side->scalar)
      side->scalar = builder.constant(0, builder.getI64Type());
  Value distance = excess(builder, y.scalar, x.scalar);
  // No `x` is below 0, so 0 serves for all that is less.
  if (y.rest || compare.predicate() != (swapped ? Compare::sgt : Compare::slt))
    distance =
        builder.binary<SubIOp>(distance, excess(builder, x.scalar, y.scalar));
  // This shows how many neighbours share their answer.
  setDivisibility(distance.getDefiningOp(), std::min(x.alignment, y.alignment));
  Value bound = builder.convert<SplatOp>(distance, narrowed);
  if (y.rest)
    bound = builder.binary<AddIOp>(builder.convert<TruncIOp>(y.rest, narrowed),
                                   bound);
  compare->setOperand(swapped, builder.convert<TruncIOp>(x.rest, narrowed));
  compare->setOperand(!swapped, bound);
}

void simplify(CmpIOp compare, IndexSplitter &splitter) {
  Value left = compare->getOperand(0), right = compare->getOperand(1);
  Addends x = splitter.split(left), y = splitter.split(right);
  if (!x.isExact() || !y.isExact() || (!x.rest && !y.rest))
    return;
  // LLVM would see this, but not in a producer, which hides its ranges.
  if (compare.predicate() == Compare::slt && !x.scalar &&
      constantInteger(withoutReshaping(right)) > x.most) {
    IRBuilder builder(compare);
    compare.result().replaceAllUsesWith(
        splatLike(builder, builder.constant(1, builder.getI1Type()), left));
  } else if (elementBits(left.getType()) == 64) {
    narrow(compare, x, y);
  }
}

struct NarrowIndicesPass : impl::NarrowIndicesBase<NarrowIndicesPass> {
  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel)
      return;
    IndexSplitter splitter(kernel, /*findSteps=*/false);
    SmallVector<CmpIOp> signedTiles;
    kernel->walk([&](CmpIOp compare) {
      Type type = compare->getOperand(0).getType();
      if (isa<RankedTensorType>(type) && elementBits(type) >= 32 &&
          compare.predicate() <= Compare::sge)
        signedTiles.push_back(compare);
    });
    for (CmpIOp compare : signedTiles)
      simplify(compare, splitter);
    eraseDeadCode(kernel);
  }
};

} // namespace
} // namespace warpweave::transforms
