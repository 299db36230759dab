#include "Sides.h"
#include "warpweave/Pipeline/Aliasing.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_PARTITIONLOOPS
#include "Transforms/Passes.h.inc"

namespace {

void hoistInvariants(ConsumerRange &range) {
  range.findInvariants(/*persistent=*/false);
  for (Operation *op : range.hoisted.takeVector())
    op->moveBefore(range.first);
}

/// The results of the range that are used after it.
SmallVector<Value> escapingValues(const ConsumerRange &range) {
  SmallVector<Value> escaping;
  for (Operation &op : range.ops())
    for (Value result : op.getResults())
      if (!all_of(result.getUsers(),
                  [&](Operation *user) { return range.contains(user); }))
        escaping.push_back(result);
  return escaping;
}

Value createRing(IRBuilder &builder, const Ring &ring, Value mayAlias) {
  auto buffers = llvm::map_to_vector(
      ring.slots, [](const MemDesc &slot) { return slot.type(); });
  return builder.build<pipe::RingOp>(
      builder.getType<pipe::RingType>(), ring.depth,
      builder.getTypeArrayAttr(buffers), ring.handsOver,
      ring.handsOver ? mayAlias : Value());
}

void partition(const Plan &plan, const Slice &slice,
               pipe::ScheduleAttr schedule, Value mayAlias) {
  const ConsumerRange &range = plan.range;
  IRBuilder builder(range.first);
  // This zero reaches the producer through shared memory. What depends on it
  // cannot move up to where those warps wait for work, with 24 registers.
  Value zero = builder.opaqueZero();
  auto rings = llvm::map_to_vector(plan.rings, [&](const Ring &ring) {
    return createRing(builder, ring, mayAlias);
  });
  SmallVector<Value> escaping = escapingValues(range);
  builder.location = range.last->getLoc();
  auto op = builder.build<pipe::PartitionOp>(ValueRange(escaping).getTypes(),
                                             schedule.getProducerWarps(),
                                             schedule.getProducerRegisters());
  Block &producer = op.getProducer().emplaceBlock();
  Block &consumer = op.getConsumer().emplaceBlock();
  buildProducer(plan, slice, rings, zero, producer);

  for (auto [value, result] : zip(escaping, op->getResults()))
    value.replaceUsesWithIf(result, [&](OpOperand &use) {
      return !range.contains(use.getOwner());
    });
  consumer.getOperations().splice(consumer.end(),
                                  op->getBlock()->getOperations(),
                                  range.ops().begin(), range.ops().end());
  builder.setInsertionPointToEnd(&producer);
  builder.build<pipe::YieldOp>(ValueRange());
  builder.setInsertionPointToEnd(&consumer);
  builder.build<pipe::YieldOp>(escaping);
  buildConsumer(plan, rings);
  eraseDeadCode(op);
}

struct PartitionLoopsPass : impl::PartitionLoopsBase<PartitionLoopsPass> {
  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    pipe::ScheduleAttr schedule = pipe::scheduleOf(kernel);
    if (!schedule)
      return;
    FailureOr<SmallVector<Plan, 0>> plans = Plan::take(kernel);
    if (failed(plans))
      return signalPassFailure();
    // A later producer repeats ops that an earlier partition would hide.
    for (Plan &plan : llvm::reverse(*plans)) {
      hoistInvariants(plan.range);
      Slice slice(plan);
      Value mayAlias;
      if (failed(sliceProducer(plan, slice)) ||
          (schedule.getTestsAliasing() &&
           !(mayAlias = testAliasing(plan, slice)))) {
        kernel.emitError("no producer can carry out this kernel's schedule");
        return signalPassFailure();
      }
      partition(plan, slice, schedule, mayAlias);
    }
    setMaxRegisters(getOperation(), schedule.getLaunchRegisters());
    setCtasPerSm(kernel, schedule.getCtasPerSm());
  }
};

} // namespace
} // namespace warpweave::transforms
