#include "warpweave/IR/Builder.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_NESTRETURNS
#include "Transforms/Passes.h.inc"

namespace {

bool onlyReturns(Block *block) { return isa<ReturnOp>(&block->front()); }

/// Moves all that runs from `block` on to the builder's place.
void nest(IRBuilder &builder, Block *block) {
  Operation *end = &block->back();
  builder.getInsertionBlock()->getOperations().splice(
      builder.getInsertionPoint(), block->getOperations(), block->begin(),
      end->getIterator());
  if (isa<BranchOp>(end))
    nest(builder, end->getSuccessor(0));
  if (!isa<CondBranchOp>(end))
    return;
  OpBuilder::InsertionGuard guard(builder);
  builder.location = end->getLoc();
  IfOp branch = builder.ifElse(end->getOperand(0), {});
  for (auto [side, next] : zip(branch->getRegions(), end->getSuccessors())) {
    builder.setInsertionPointToEnd(&side.front());
    nest(builder, next);
    builder.yield(side.front(), {});
  }
}

struct NestReturnsPass : impl::NestReturnsBase<NestReturnsPass> {
  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel || kernel.body().hasOneBlock())
      return;
    Region &body = kernel.body();
    for (Block &block : llvm::drop_begin(body))
      if (block.getNumArguments() ||
          !(block.getSinglePredecessor() || onlyReturns(&block)) ||
          (isa<ReturnOp>(&block.back()) && block.back().getNumOperands()))
        return (void)Decline(getArgument())(&block.front(),
                                            "two branches join here");
    Block nested;
    IRBuilder builder(kernel);
    builder.setInsertionPointToEnd(&nested);
    nest(builder, &body.front());
    builder.make<ReturnOp>({}, {});
    body.dropAllReferences();
    while (!body.hasOneBlock())
      body.back().erase();
    body.front().clear();
    body.front().getOperations().splice(body.front().end(),
                                        nested.getOperations());
  }
};

} // namespace
} // namespace warpweave::transforms
