// A gather's loads wait for its indices, which take a trip through memory.
#include "mlir/IR/IRMapping.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Dialect/Pipe/Pipe.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/IR/LinearLayout.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Indices.h"
#include "warpweave/Transforms/Iterations.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_PREFETCHINDICES
#include "Transforms/Passes.h.inc"

namespace {

/// A producer that held more would spill.
constexpr int64_t kMostRegisters = 16;

/// Whether the counter alone gives the value, with no load in the loop.
bool followsCounter(Value value, ForOp loop) {
  return all_of(dependenciesOf(value), [&](Value each) {
    Operation *op = each.getDefiningOp();
    return isDefinedOutside(each, loop) || each == loop.counter() ||
           (op && !op->getNumRegions() && effectOf(op) == Effect::None);
  });
}

SmallVector<LoadOp> indexLoadsOf(ForOp loop) {
  SetVector<Value> addressing;
  loop->walk([&](Operation *op) {
    if (isa<LoadOp, AsyncCopyOp>(op))
      addressing.insert_range(dependenciesOf(op->getOperand(0)));
    else if (isa<DescriptorLoadOp, pipe::BulkCopyOp>(op))
      addressing.insert_range(dependenciesOf(op->getOperands()));
  });
  return llvm::filter_to_vector(loop.body().getOps<LoadOp>(), [&](LoadOp load) {
    return addressing.contains(load.result()) &&
           all_of(load->getOperands(),
                  [&](Value operand) { return followsCounter(operand, loop); });
  });
}

/// What a thread takes to hold the results; 0 before they have layouts.
int64_t registersFor(ArrayRef<LoadOp> loads) {
  int64_t registers = 0;
  for (LoadOp load : loads)
    if (auto layout = LinearLayout::of(load.result().getType()))
      registers += llvm::divideCeil(elementBits(load.result().getType()), 32)
                   << layout->registers.size();
  return registers;
}

/// The loads of the iteration `counter`, which are made only if it `runs`.
SmallVector<Value> loadFor(IRBuilder &builder, ArrayRef<LoadOp> loads,
                           ForOp loop, Value counter, Value runs) {
  IRMapping copies;
  copies.map(Value(loop.counter()), counter);
  return llvm::map_to_vector(loads, [&](LoadOp load) {
    LoadOp copy(
        repeatInLoop(builder, load.result(), loop, copies).getDefiningOp());
    IRBuilder before(copy);
    Value mask = isa<ShapedType>(copy.pointer().getType())
                     ? splatLike(before, runs, copy.pointer())
                     : runs;
    copy.setMask(copy.mask() ? before.binary<AndIOp>(copy.mask(), mask) : mask);
    return copy.result();
  });
}

void prefetch(ForOp loop, ArrayRef<LoadOp> loads) {
  IRBuilder ahead(loop), top(&loop.body().front());
  Value starts = ahead.compare(Compare::slt, loop.lower(), loop.upper());
  SmallVector<Value> first = loadFor(ahead, loads, loop, loop.lower(), starts);
  Value left = top.binary<SubIOp>(loop.upper(), loop.counter());
  Value following = top.binary<AddIOp>(loop.counter(), loop.step());
  SmallVector<Value> next =
      loadFor(top, loads, loop, following,
              top.compare(Compare::ugt, left, loop.step()));
  unsigned count = loop->getNumResults();
  loop = appendCarried(loop, first);
  loop.yield()->setOperands(count, next.size(), next);
  for (auto [load, carried] : zip(loads, loop.carried().drop_front(count)))
    LoadOp(load).result().replaceAllUsesWith(carried);
}

struct PrefetchIndicesPass : impl::PrefetchIndicesBase<PrefetchIndicesPass> {
  void runOnOperation() override {
    auto partitions = pipe::partitionsIn(getOperation());
    for (pipe::PartitionOp partition : partitions) {
      partition.getProducer().walk(
          [&](ForOp loop) { (void)consider(loop, Decline::silently()); });
      eraseDeadCode(partition);
    }
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel || !partitions.empty())
      return;
    kernel->walk([&](ForOp loop) {
      Location location = loop.getLoc();
      if (containsMma(loop) &&
          succeeded(consider(loop, Decline(getArgument()))))
        report(getArgument(), /*applied=*/true, location,
               "a gather's indices are loaded one iteration ahead");
    });
    eraseDeadCode(kernel);
  }

  LogicalResult consider(ForOp loop, Decline decline) {
    SmallVector<LoadOp> loads = indexLoadsOf(loop);
    if (loads.empty() || isEdge(loop) || isRemainder(loop) ||
        isPersistent(loop) || registersFor(loads) > kMostRegisters)
      return failure();
    if (blocksLoads(loop) || contains<pipe::DrainOp>(loop))
      return decline(loop, "a store in the loop may change the indices");
    if (!Iterations::canCount(loop))
      return decline(loop, "the counter is unsigned, or its step is no "
                           "positive constant");
    prefetch(loop, loads);
    return success();
  }
};

} // namespace
} // namespace warpweave::transforms
