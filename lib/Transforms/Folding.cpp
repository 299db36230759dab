#include "warpweave/Transforms/Folding.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Programs.h"
#include "warpweave/IR/Builder.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Fusion.h"

namespace warpweave::transforms {
namespace {

/// sm_90's reciprocals of the integers up to this are correctly rounded.
constexpr int64_t kExactReciprocals = 32;

/// Whether the values are computed from constants alone, through a loop whose
/// trip count is one too.
bool becomeConstants(ValueRange values) {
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

bool isIncrement(Value value, Value count) {
  auto sum = value.getDefiningOp<AddFOp>();
  return sum && sum->getOperand(0) == count &&
         constantReal(sum->getOperand(1)) == 1.0;
}

/// Whether what the loop carries there is the number of iterations so far.
bool countsIterations(ForOp loop, unsigned at) {
  Value next = loop.yield()->getOperand(at);
  if (Operation *choice = next.getDefiningOp();
      isa_and_nonnull<IfOp, SelectOp>(choice)) {
    auto isFirst = choice->getOperand(0).getDefiningOp<CmpIOp>();
    SmallVector<Value> sides = incomingValues(next);
    if (!isFirst || isFirst.predicate() != Compare::eq ||
        isFirst->getOperand(0) != loop.counter() ||
        isFirst->getOperand(1) != loop.lower() ||
        constantReal(sides.front()) != 1.0)
      return false;
    next = sides.back();
  }
  return isZeroBits(loop.inits()[at]) && isIncrement(next, loop.carried()[at]);
}

/// Whether the divisor is a small count of iterations; or, in a reduction, the
/// sum of a few such counts that are a power of 2.
bool hasExactReciprocal(Operation *division) {
  auto sum = division->getOperand(1).getDefiningOp<AddFOp>();
  auto count = sum ? dyn_cast<BlockArgument>(sum->getOperand(0)) : nullptr;
  if (!count || !hasMma(division, Mma::WarpGroup))
    return false;
  Block *body = count.getOwner();
  if (auto loop = dyn_cast<ForOp>(body->getParentOp()))
    return isIncrement(sum.result(), count) &&
           countsIterations(loop, positionOf(count)) &&
           *tripCount(loop) <= kExactReciprocals;
  unsigned at = count.getArgNumber(), width = body->getNumArguments() / 2;
  if (at >= width || sum->getOperand(1) != body->getArgument(width + at) ||
      body->back().getOperand(at) != sum.result())
    return false;
  Value counts = body->getParentOp()->getOperand(at);
  auto loop = counts.getDefiningOp<ForOp>();
  // A thread adds its own one by one. From there the sums only double.
  return loop && countsIterations(loop, positionOf(counts)) &&
         llvm::isPowerOf2_64(*tripCount(loop)) &&
         cast<RankedTensorType>(counts.getType()).getNumElements() <=
             kExactReciprocals * kWarpSize * numWarpsAt(loop);
}

/// As it is if one factor is loaded, and the other does not follow from that;
/// or if one is a difference that follows from the other, as in Welford's
/// algorithm.
bool mayBeNegativeZero(Value product) {
  Operation *op = sourceOf(product);
  return any_of(op->getOpOperands(), [&](OpOperand &factor) {
    Value other = op->getOperand(1 - factor.getOperandNumber());
    Operation *source = sourceOf(factor.get());
    if (isa_and_nonnull<SubFOp>(source))
      return other != factor.get() &&
             isa_and_nonnull<SubFOp>(sourceOf(other)) &&
             dependenciesOf(source->getOperand(1)).contains(other);
    if (isa_and_nonnull<ExtFOp>(source))
      source = sourceOf(source->getOperand(0));
    return isa_and_nonnull<LoadOp>(source) &&
           !dependenciesOf(other).contains(source->getResult(0));
  });
}

/// Whether `next` may be a bare product, where `carried` is the constant.
bool mayLeaveProduct(Value next, Value carried, double init) {
  Operation *op = sourceOf(next);
  if (isa_and_nonnull<SelectOp, IfOp>(op)) {
    // Unrolling does not decide a mask that the launch does.
    SetVector<Value> sources = dependenciesOf(op->getOperand(0));
    if (!sources.contains(carried) && dependsOn<ProgramIdOp>(op->getOperand(0)))
      return false;
    return any_of(incomingValues(next), [&](Value side) {
      return isProduct(side) || mayLeaveProduct(side, carried, init);
    });
  }
  if (!isa_and_nonnull<AddFOp, SubFOp, MaxNumFOp, MaximumFOp, MinNumFOp,
                       MinimumFOp>(op) ||
      !llvm::is_contained(op->getOperands(), carried))
    return false;
  // 0 + -0 is not the product.
  bool needsSign = isa<AddFOp>(op) && !std::signbit(init);
  return any_of(op->getOperands(), [&](Value other) {
    return isProduct(other) && !(needsSign && mayBeNegativeZero(other));
  });
}

bool vanishes(ForOp loop, unsigned at) {
  std::optional<double> init = constantReal(loop.inits()[at]);
  if (!init)
    return false;
  Value carried = loop.carried()[at];
  // The next sum may be in the same iteration.
  auto feedsSum = [&](Operation *step) {
    return any_of(step->getUsers(), llvm::IsaPred<AddFOp, SubFOp>) &&
           mayLeaveProduct(step->getResult(0), carried, *init);
  };
  return mayLeaveProduct(loop.yield()->getOperand(at), carried, *init) ||
         any_of(carried.getUsers(), feedsSum);
}

bool isFoldable(Operation *op) {
  if (auto loop = dyn_cast<ForOp>(op))
    return tripCount(loop) > 1 &&
           any_of(llvm::seq(loop->getNumResults()),
                  [&](unsigned at) { return vanishes(loop, at); });
  if (isa<MulFOp>(op))
    return becomeConstants(op->getOperands());
  return isTranscendental(op) &&
         becomeConstants(op->getOperands().take_back()) &&
         !(isa<DivFOp>(op) && hasExactReciprocal(op));
}

} // namespace

Operation *findFoldable(Operation *root) {
  Operation *found = nullptr;
  root->walk([&](Operation *op) {
    found = isFoldable(op) ? op : nullptr;
    return WalkResult(failure(found));
  });
  return found;
}

void hideVanishingInits(ForOp loop) {
  for (unsigned at : llvm::seq(loop->getNumResults()))
    if (vanishes(loop, at))
      loop->setOperand(ForOp::kBounds + at,
                       IRBuilder(loop).opaque(loop.inits()[at]));
}

} // namespace warpweave::transforms
