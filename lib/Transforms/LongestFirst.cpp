// A GPU starts programs in the order of their numbers. If the longest come
// last, most SMs idle while those finish.
#include "warpweave/Analysis/Programs.h"
#include "warpweave/IR/Builder.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_LONGESTFIRST
#include "Transforms/Passes.h.inc"

namespace {

/// The ways in which a scalar can move as a program's number along one axis
/// rises. Sizes count as positive, and what is loaded as level or as rising
/// with its address. A wrong guess costs only time.
class Trends {
public:
  enum : unsigned { Level = 0, Rises = 1, Falls = 2, Both = 3 };

  Trends(int64_t axis, bool tablesRise) : axis(axis), tablesRise(tablesRise) {}

  unsigned ofDifference(Value left, Value right) {
    return of(left) | opposite(of(right));
  }

private:
  static unsigned opposite(unsigned trend) {
    return trend == Rises ? Falls : trend == Falls ? Rises : trend;
  }

  unsigned of(Value value) {
    if (!known.contains(value)) {
      unsigned trend = compute(value.getDefiningOp());
      known[value] = trend;
    }
    return known[value];
  }

  unsigned compute(Operation *op) {
    if (tablesRise && isa_and_nonnull<LoadOp>(op))
      return of(op->getOperand(0));
    if (!op || op->getNumRegions() || effectOf(op) != Effect::None)
      return Level;
    if (auto id = dyn_cast<ProgramIdOp>(op))
      return id.axis() == axis ? Rises : Level;
    if (isa<SubIOp, DivSIOp, DivUIOp>(op))
      return ofDifference(op->getOperand(0), op->getOperand(1));
    unsigned trend = Level;
    for (Value operand : op->getOperands())
      trend |= of(operand);
    bool keepsOrder =
        isa<AddIOp, AddPtrOp, MinSIOp, MaxSIOp, ExtSIOp, ExtUIOp, TruncIOp>(
            op) ||
        (isa<MulIOp>(op) && constantInteger(op->getOperand(1)) >= 0);
    return keepsOrder || trend == Level ? trend : Both;
  }

  int64_t axis;
  bool tablesRise;
  DenseMap<Value, unsigned> known;
};

/// A loop with an MMA that grows along the axis, if none may shrink.
ForOp growingLoop(FuncOp kernel, int64_t axis, bool tablesRise) {
  Trends trends(axis, tablesRise);
  ForOp growing;
  unsigned all = Trends::Level;
  kernel->walk([&](ForOp loop) {
    // A loop whose two ends move, as on a diagonal, says nothing.
    unsigned trend = trends.ofDifference(loop.upper(), loop.lower());
    if (!containsMma(loop) || trend == Trends::Both)
      return;
    all |= trend;
    if (trend == Trends::Rises && !growing)
      growing = loop;
  });
  return all == Trends::Rises ? growing : ForOp();
}

/// An op that may tell in which order programs run, or which CTA has one.
Operation *findObstacle(FuncOp kernel) {
  Operation *found = findWaitForPrograms(kernel);
  kernel->walk([&](Operation *op) {
    if (!found &&
        (isa<CallOp>(op) || isAtomic(op) || mayReadSpecialRegister(op)))
      found = op;
  });
  return found;
}

void reverse(FuncOp kernel, int64_t axis) {
  kernel->walk([&](ProgramIdOp id) {
    if (id.axis() != axis)
      return;
    IRBuilder builder(id);
    Value count = builder.numPrograms(axis);
    Value last = builder.binary<SubIOp>(count, builder.i32(1));
    id.result().replaceAllUsesWith(
        builder.binary<SubIOp>(last, builder.programId(axis)));
    id->erase();
  });
}

struct LongestFirstPass : impl::LongestFirstBase<LongestFirstPass> {
  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    // A block-sparse mask gives its bounds in a table, and is causal as a rule.
    bool tablesRise = kernel && none_of(llvm::seq(3), [&](int axis) {
                        return growingLoop(kernel, axis, /*tablesRise=*/false);
                      });
    for (int64_t axis = 0; kernel && axis < 3; ++axis) {
      ForOp loop = growingLoop(kernel, axis, tablesRise);
      if (!loop)
        continue;
      if (Operation *obstacle = findObstacle(kernel)) {
        Decline decline{getArgument()};
        return (void)decline(obstacle,
                             "this may depend on the programs' order");
      }
      reverse(kernel, axis);
      report(getArgument(), /*applied=*/true, loop.getLoc(),
             Twine("this loop ") + (tablesRise ? "may grow" : "grows") +
                 " along axis " + Twine(axis) +
                 " of the grid, whose programs now start from the last");
    }
  }
};

} // namespace
} // namespace warpweave::transforms
