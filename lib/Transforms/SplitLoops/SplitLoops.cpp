#include "SplitLoops.h"

#include "mlir/IR/IRMapping.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_SPLITLOOPS
#include "Transforms/Passes.h.inc"

namespace {

/// Puts a part of `loop` ahead of it, from whose results it then goes on.
ForOp peel(ForOp loop, Value lower, Value upper, IRMapping &copies) {
  ForOp part(OpBuilder(loop).clone(*loop, copies));
  part->setOperand(0, lower);
  part->setOperand(1, upper);
  loop->setOperands(ForOp::kBounds, part->getNumResults(), part->getResults());
  return part;
}

struct SplitLoopsPass : impl::SplitLoopsBase<SplitLoopsPass> {
  using SplitLoopsBase::SplitLoopsBase;

  void runOnOperation() override {
    llvm::SetVector<Operation *> loops;
    getOperation()->walk([&](Operation *op) {
      if (isMma(op) && isa_and_nonnull<ForOp>(loopAround(op)) &&
          !isRemainder(loopAround(op)))
        loops.insert(loopAround(op));
    });
    // An inner loop goes first, as splitting an outer one would copy it.
    for (Operation *loop : loops)
      if (none_of(loops, [&](Operation *other) {
            return loop->isProperAncestor(other);
          }))
        loopsSplit += succeeded(split(ForOp(loop)));
  }

  LogicalResult split(ForOp loop) {
    Decline decline{getArgument()};
    if (!Iterations::canCount(loop))
      return decline(loop, "the counter is unsigned, or its step is no "
                           "positive constant");
    Slopes slopes(loop);
    SmallVector<Condition> conditions = conditionsOf(loop, slopes);

    // The code for the limits joins the kernel only if the loop is split.
    Block code;
    IRBuilder builder(loop);
    builder.setInsertionPointToEnd(&code);
    Iterations iterations(builder, loop, slopes);
    Run busy, unmasked;
    llvm::erase_if(conditions, [&](Condition condition) {
      std::optional<Run> run = iterations.whereAll(condition);
      if (!run)
        return true;
      unmasked = iterations.intersect(unmasked, *run);
      if (isIdleWithout(loop, condition))
        busy = iterations.intersect(busy, *iterations.whereSome(condition));
      return false;
    });
    if (none_of(conditions, [&](Condition each) { return *slopes.of(each); }))
      return decline(loop, "no mask compares the counter with a known bound");
    bool skips = busy.begin || busy.end;
    Operation *sum = findSumOfTwoProducts(loop);
    if (sum)
      (void)decline(sum, "either product of this sum may be fused with it, so "
                         "a copy of the loop could round differently");
    if (sum && !skips)
      return failure();

    auto [first, begin, end, last] = iterations.limits(busy, unmasked);
    loop->getBlock()->getOperations().splice(loop->getIterator(),
                                             code.getOperations());
    if (skips)
      report(getArgument(), /*applied=*/true, loop.getLoc(),
             "the iterations with nothing to do are skipped");
    if (sum) {
      loop->setOperands(0, 2, {first, last});
      return success();
    }
    if (IRMapping copies; unmasked.begin)
      setEdge(peel(loop, first, begin, copies));
    IRMapping copies;
    ForOp main = peel(loop, begin, end, copies);
    loop->setOperands(0, 2, {end, last});
    setEdge(loop);
    for (Condition &condition : conditions)
      condition.comparison =
          CmpIOp(copies.lookupOrDefault(condition.comparison.getOperation()));
    removeMasks(main, conditions, usePtx);
    requireGlobalOrder(FuncOp(loop->getParentOfType<FuncOp>()));
    report(getArgument(), /*applied=*/true, loop.getLoc(),
           "a main loop runs the iterations that need no mask");
    return success();
  }
};

} // namespace
} // namespace warpweave::transforms
