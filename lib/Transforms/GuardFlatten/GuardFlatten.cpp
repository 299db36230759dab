#include "GuardFlatten.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_GUARDFLATTEN
#include "Transforms/Passes.h.inc"

namespace {

constexpr StringLiteral kName = "guard-flatten";

SmallVector<ForOp> loopsIn(ForOp loop) {
  SmallVector<ForOp> loops;
  for (Operation &op : loop.body())
    if (auto child = dyn_cast<ForOp>(&op))
      loops.push_back(child);
  return loops;
}

/// Triton fuses a nest of exactly two loops, and does not look through branches
/// or `while` loops for them.
std::optional<Nest> nestAt(FlattenedLoop outer) {
  SmallVector<ForOp> loops = loopsIn(outer);
  if (isa<ForOp>(outer->getParentOp()) || loops.size() != 1 ||
      !loopsIn(loops[0]).empty())
    return std::nullopt;
  return Nest{outer, loops[0]};
}

/// A copy of `value` that stays ahead of `user`, as it depends on `varying`.
Value copyAheadOf(Operation *user, Value value, Value varying) {
  IRBuilder builder(user);
  return builder.select(builder.constant(1, builder.getI1Type()), value,
                        varying);
}

/// The ops that may run after the first iteration of the inner loop has begun:
/// all but the prologue, and those of it that the fusion sinks to the epilogue.
DenseSet<Operation *> lateOps(Nest nest) {
  DenseSet<Operation *> late;
  for (Operation &op : llvm::reverse(nest.outer.body()))
    if (nest.isInEpilogue(&op) ||
        (!op.use_empty() && &op != nest.inner && !accessesGlobalMemory(&op) &&
         all_of(op.getUsers(),
                [&](Operation *user) { return late.contains(user); })))
      op.walk([&](Operation *nested) { late.insert(nested); });
  nest.inner.body().walk([&](Operation *op) { late.insert(op); });
  return late;
}

/// The fused loop yields the outer loop's values in every iteration, and holds
/// back only those that the epilogue computes, each for one use. So each value
/// that is still read after the prologue gets a copy there.
void updateCarriedValuesLast(Nest nest) {
  Operation *yield = nest.outer.yield();
  DenseSet<Operation *> late = lateOps(nest);
  SmallVector<Value> yielded(yield->getOperands());
  for (auto [use, carried] :
       zip(yield->getOpOperands(), nest.outer.carried())) {
    bool isReadLate = is_contained(yielded, carried) ||
                      any_of(carried.getUsers(), [&](Operation *user) {
                        return late.contains(user);
                      });
    if (use.get() != carried &&
        (isReadLate || llvm::count(yielded, use.get()) > 1))
      use.set(copyAheadOf(yield, use.get(), carried));
  }
  // The fusion takes what the epilogue's last op reads in its regions for a
  // result of the epilogue.
  if (yield->getPrevNode() != nest.inner &&
      yield->getPrevNode()->getNumRegions())
    copyAheadOf(yield, nest.outer.counter(), nest.outer.counter());
}

/// The fusion cannot start the inner loop from the outer counter itself.
void copyOuterCounter(Nest nest) {
  Value counter = nest.outer.counter();
  for (OpOperand &use : nest.inner->getOpOperands())
    if (use.get() == counter && (use.getOperandNumber() == 0 ||
                                 use.getOperandNumber() >= ForOp::kBounds))
      use.set(copyAheadOf(nest.inner, counter, counter));
}

struct GuardFlattenPass : impl::GuardFlattenBase<GuardFlattenPass> {
  using GuardFlattenBase::GuardFlattenBase;

  void runOnOperation() override {
    SmallVector<FlattenedLoop> loops;
    getOperation().walk([&](FlattenedLoop loop) { loops.push_back(loop); });
    for (FlattenedLoop loop : loops) {
      std::optional<Nest> nest = nestAt(loop);
      StringRef obstacle =
          refuse.empty() && nest ? obstacleToFusion(*nest) : StringRef(refuse);
      if (!obstacle.empty()) {
        report(kName, /*applied=*/true, loop.getLoc(),
               "the loops stay nested: " + obstacle);
        loop.dropHint();
        ++hintsDropped;
      } else if (nest) {
        guard(*nest);
        ++nestsKept;
      }
    }
  }

  void guard(Nest nest) {
    if (!loadsOfBounds(nest).empty())
      guardLoop(nest.outer);
    bool outer = guardTripCount(nest.outer), inner = guardTripCount(nest.inner);
    if (outer || inner)
      report(kName, /*applied=*/true, nest.outer.getLoc(),
             "the nest is flattened with trip counts that hold for any bounds");
    copyOuterCounter(nest);
    updateCarriedValuesLast(nest);
  }
};

} // namespace
} // namespace warpweave::transforms
