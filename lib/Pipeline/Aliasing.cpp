#include "warpweave/Pipeline/Aliasing.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Intervals.h"

namespace warpweave {

bool ordersOnlyItsOwnBytes(Operation *op) {
  // Nothing that a program loads can depend on an atomic whose result it drops.
  return effectOf(op) == Effect::GlobalWrite || isa<BarrierOp>(op) ||
         (isAtomic(op) && op->use_empty());
}

static Value buildTest(IRBuilder builder, const Plan &plan, const Slice &slice,
                       Decline decline) {
  ArrayRef<Operation *> repeatedLoads = slice.repeatedLoads();
  SmallVector<Operation *> reads(repeatedLoads), writes;
  for (const Channel &channel : plan.channels)
    for (const Copy &copy : channel.copies)
      reads.push_back(copy.load);
  // The launch answers only for those. A store may still overtake the others.
  if (isApart(plan.function))
    llvm::erase_if(reads, mayFollowStore);
  if (reads.empty())
    return builder.constant(0, builder.getI1Type());
  for (Operation &root : plan.range.ops())
    root.walk([&](Operation *op) {
      if (effectOf(op) >= Effect::GlobalWrite && !isa<BarrierOp>(op))
        writes.push_back(op);
    });

  Intervals intervals(builder, plan.range.first,
                      [&](Operation *op) { return plan.range.contains(op); });
  auto giveUp = [&](Operation *op, const Twine &why) {
    (void)decline(op, "the loop's loads cannot move across its stores, which "
                      "may alias them: " +
                          why);
    return Value();
  };
  // The consumer waits for the copies before an atomic, but not for these.
  for (Operation *write : writes)
    if (!ordersOnlyItsOwnBytes(write) ||
        (isAtomic(write) && !repeatedLoads.empty()))
      return giveUp(write, "this may signal another program");
  DenseMap<Operation *, Interval> bytes;
  for (Operation *access : llvm::concat<Operation *>(reads, writes))
    if (!(bytes[access] = intervals.bytesOf(access)))
      return giveUp(access, "this address has no bounds before the loop runs");

  Value apart = intervals.areSound();
  for (Operation *read : reads)
    for (Operation *write : writes)
      apart = builder.binary<AndIOp>(
          apart, intervals.areApart(bytes[read], bytes[write]));
  return builder.binary<XOrIOp>(apart, builder.constant(1, apart.getType()));
}

LogicalResult canTestAliasing(const Plan &plan, const Slice &slice,
                              Decline decline) {
  Block scratch;
  IRBuilder builder(plan.range.first);
  builder.setInsertionPointToEnd(&scratch);
  bool works = bool(buildTest(builder, plan, slice, decline));
  scratch.dropAllReferences();
  return success(works);
}

Value testAliasing(const Plan &plan, const Slice &slice) {
  return buildTest(IRBuilder(plan.range.first), plan, slice, plan.decline);
}

} // namespace warpweave
