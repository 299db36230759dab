// Turns `while i < n: ...; i += step` into the `for` loop that it is.
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Builder.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_RECOVERCOUNTEDLOOPS
#include "Transforms/Passes.h.inc"

namespace {

/// Whether the loop does not change the value, and it is safe to compute ahead.
bool isInvariant(Value value, WhileOp loop) {
  SetVector<Value> needed;
  needed.insert(value);
  for (size_t next = 0; next < needed.size(); ++next) {
    if (isDefinedOutside(needed[next], loop))
      continue;
    Operation *op = needed[next].getDefiningOp();
    if (!op || op->getParentOp() != loop || !isHoistable(op) ||
        (isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp>(op) &&
         constantInteger(op->getOperand(1)).value_or(0) <= 0))
      return false;
    needed.insert_range(op->getOperands());
  }
  return true;
}

void hoist(Value value, WhileOp loop) {
  if (isDefinedOutside(value, loop))
    return;
  for (Value operand : value.getDefiningOp()->getOperands())
    hoist(operand, loop);
  value.getDefiningOp()->moveBefore(loop);
}

struct Counting {
  /// The counter's place among the values that the loop carries.
  unsigned index;
  Value upper, step;
};

std::optional<Counting> findCounting(WhileOp loop) {
  Block &test = loop->getRegion(0).front(), &body = loop->getRegion(1).front();
  OperandRange passed = test.back().getOperands().drop_front();
  auto isCarried = [&](Value value) {
    return isa<BlockArgument>(value) && value.getParentBlock() == &test;
  };
  auto compare = test.back().getOperand(0).getDefiningOp<CmpIOp>();
  if (!compare || !all_of(passed, isCarried) || any_of(test, [](Operation &op) {
        return strongestEffect(&op) != Effect::None;
      }))
    return std::nullopt;
  Value counter = compare->getOperand(0), upper = compare->getOperand(1);
  if (compare.predicate() == Compare::sgt)
    std::swap(counter, upper);
  else if (compare.predicate() != Compare::slt)
    return std::nullopt;
  if (!isCarried(counter) || !isInvariant(upper, loop))
    return std::nullopt;

  unsigned index = cast<BlockArgument>(counter).getArgNumber();
  auto add = body.back().getOperand(index).getDefiningOp<AddIOp>();
  if (!add ||
      !llvm::is_contained(incomingValues(add->getOperand(0)), counter) ||
      add->getOperand(0).getDefiningOp())
    return std::nullopt;
  // A `for` loop must count upwards.
  Value step = add->getOperand(1);
  if (constantInteger(step).value_or(0) <= 0 &&
      !step.getDefiningOp<NumProgramsOp>())
    return std::nullopt;
  return Counting{index, upper, step};
}

void replaceWithFor(WhileOp loop, Counting counting) {
  Block &test = loop->getRegion(0).front(), &body = loop->getRegion(1).front();
  hoist(counting.upper, loop);
  hoist(counting.step, loop);
  ForOp counted =
      IRBuilder(loop).forLoop(loop->getOperand(counting.index), counting.upper,
                              counting.step, loop->getOperands());
  // Triton does not pipeline a `while` loop, and the payoff rules must know.
  counted.setNumStages(1);
  for (auto [passed, argument, result] :
       zip(test.back().getOperands().drop_front(), body.getArguments(),
           loop->getResults())) {
    unsigned index = cast<BlockArgument>(passed).getArgNumber();
    argument.replaceAllUsesWith(
        index == counting.index ? counted.counter() : counted.carried()[index]);
    result.replaceAllUsesWith(counted->getResult(index));
  }
  counted.body().getOperations().splice(counted.body().end(),
                                        body.getOperations());
  loop->erase();
}

struct RecoverCountedLoopsPass
    : impl::RecoverCountedLoopsBase<RecoverCountedLoopsPass> {
  void runOnOperation() override {
    getOperation()->walk([&](WhileOp loop) {
      std::optional<Counting> counting =
          containsMma(loop) ? findCounting(loop) : std::nullopt;
      if (!counting)
        return;
      replaceWithFor(loop, *counting);
      ++loopsRecovered;
    });
  }
};

} // namespace
} // namespace warpweave::transforms
