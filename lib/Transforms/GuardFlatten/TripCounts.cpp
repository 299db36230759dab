// Triton's fusion takes `ceil((upper - lower) / step)` for a trip count.
#include "GuardFlatten.h"
#include "warpweave/Analysis/Dependence.h"

namespace warpweave::transforms {
namespace {

bool isAtLeast(Value value, int64_t least) {
  if (std::optional<int64_t> constant = constantInteger(value))
    return *constant >= least;
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<ExtSIOp>(op))
    return isAtLeast(op->getOperand(0), least);
  return (isa_and_nonnull<ProgramIdOp>(op) && least <= 0) ||
         (isa_and_nonnull<NumProgramsOp>(op) && least <= 1);
}

/// A `tl.assume` that the loop runs, which holds wherever the loop is reached.
/// Triton before 3.9 also believes one in another branch.
AssumeOp assumptionOf(ForOp loop) {
  Compare less = loop.isUnsigned() ? Compare::ult : Compare::slt;
  Compare greater = loop.isUnsigned() ? Compare::ugt : Compare::sgt;
  for (Operation *user : loop.upper().getUsers()) {
    auto test = dyn_cast<CmpIOp>(user);
    if (!test || (test.predicate() != less && test.predicate() != greater) ||
        test->getOperand(test.predicate() == greater) != loop.lower() ||
        test->getOperand(test.predicate() == less) != loop.upper())
      continue;
    for (Operation *assume : test->getUsers())
      if (isa<AssumeOp>(assume) &&
          assume->getBlock()->findAncestorOpInBlock(*loop))
        return AssumeOp(assume);
  }
  return AssumeOp();
}

/// Makes the loop run from 0 to its trip count, in steps of 1.
void countFromZero(ForOp loop) {
  IRBuilder builder(loop);
  Value lower = loop.lower(), step = loop.step();
  Value zero = builder.constant(0, step.getType());
  Value one = builder.constant(1, step.getType());
  Value runs = builder.compare(loop.isUnsigned() ? Compare::ult : Compare::slt,
                               lower, loop.upper());
  Value last =
      builder.binary<SubIOp>(builder.binary<SubIOp>(loop.upper(), lower), one);
  // A loop that does not run may have a step of 0.
  Value divisor = isAtLeast(step, 1) ? step : builder.select(runs, step, one);
  Value trips = builder.select(
      runs, builder.binary<AddIOp>(builder.binary<DivUIOp>(last, divisor), one),
      zero);
  if (AssumeOp assume = assumptionOf(loop)) {
    Value positive = builder.compare(
        loop.isUnsigned() ? Compare::ugt : Compare::sgt, trips, zero);
    builder.clone(*assume)->setOperand(0, positive);
  }
  loop->setOperands(0, ForOp::kBounds, {zero, trips, one});

  builder.setInsertionPointToStart(&loop.body());
  Value offset = builder.binary<MulIOp>(loop.counter(), step);
  loop.counter().replaceAllUsesExcept(builder.binary<AddIOp>(lower, offset),
                                      offset.getDefiningOp());
}

} // namespace

bool guardTripCount(ForOp loop) {
  // With a step of 1, a difference that wraps is a loop of 2^31 iterations.
  bool differenceFits =
      constantInteger(loop.step()) == 1 ||
      (isAtLeast(loop.step(), 1) && isAtLeast(loop.lower(), 0) &&
       (!loop.isUnsigned() || isAtLeast(loop.upper(), 0)));
  if (!differenceFits) {
    countFromZero(loop);
    return true;
  }
  std::optional<int64_t> lower = constantInteger(loop.lower());
  if (assumptionOf(loop) ||
      (lower && *lower >= 0 && isAtLeast(loop.upper(), *lower + 1)))
    return false;
  IRBuilder builder(loop);
  Value runs = builder.compare(loop.isUnsigned() ? Compare::ult : Compare::slt,
                               loop.lower(), loop.upper());
  loop->setOperand(1, builder.select(runs, loop.upper(), loop.lower()));
  return true;
}

} // namespace warpweave::transforms
