// A gather's copies wait for its indices, which take a trip through memory.
#include "mlir/IR/IRMapping.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Dialect/Pipe/Pipe.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_PREFETCHINDICES
#include "Transforms/Passes.h.inc"

namespace {

/// Whether the counter alone gives the value, with no other load.
bool followsCounter(Value value, ForOp loop) {
  return all_of(dependenciesOf(value), [&](Value each) {
    Operation *op = each.getDefiningOp();
    return isDefinedOutside(each, loop) || each == loop.counter() ||
           (op && !op->getNumRegions() && effectOf(op) == Effect::None);
  });
}

/// Copies what the loop computes for `value`.
void repeat(OpBuilder &builder, Value value, ForOp loop, IRMapping &copies) {
  Operation *op = value.getDefiningOp();
  if (!op || isDefinedOutside(value, loop) || copies.contains(value))
    return;
  for (Value operand : op->getOperands())
    repeat(builder, operand, loop, copies);
  builder.clone(*op, copies);
}

/// A ring that hands over keeps the loads behind a store.
bool waitsForStores(ForOp loop) { return contains<pipe::DrainOp>(loop); }

void prefetch(ForOp loop) {
  if (isEdge(loop) || waitsForStores(loop) ||
      any_of(loop.body(), [](Operation &op) { return op.getNumRegions(); }))
    return;
  // The loads get addresses of their own, so that only they are carried.
  Operation *first = &loop.body().front();
  OpBuilder builder(first);
  IRMapping copies;
  for (Operation &op :
       llvm::make_range(first->getIterator(), loop.body().end()))
    if (isa<LoadOp>(&op) && all_of(op.getOperands(), [&](Value operand) {
          return followsCounter(operand, loop);
        }))
      repeat(builder, op.getResult(0), loop, copies);
  if (copies.getValueMap().empty())
    return;
  for (auto [old, copy] : copies.getValueMap())
    if (old.getDefiningOp<LoadOp>())
      Value(old).replaceAllUsesWith(copy);

  DenseSet<Operation *> late;
  SmallVector<Operation *> order;
  for (Operation &op : llvm::drop_end(loop.body())) {
    order.push_back(&op);
    if (!op.isBeforeInBlock(first))
      late.insert(&op);
  }
  rotateLoop(loop, late, order);
}

struct PrefetchIndicesPass : impl::PrefetchIndicesBase<PrefetchIndicesPass> {
  void runOnOperation() override {
    for (pipe::PartitionOp partition : pipe::partitionsIn(getOperation())) {
      partition.getProducer().walk(prefetch);
      eraseDeadCode(partition);
    }
  }
};

} // namespace
} // namespace warpweave::transforms
