#include "warpweave/Pipeline/Plan.h"

#include "warpweave/IR/Effects.h"
#include "warpweave/IR/Multicast.h"

namespace warpweave {

void collectReaders(Value buffer, SmallVectorImpl<Operation *> &readers) {
  for (Operation *user : buffer.getUsers()) {
    if (isMemDescView(user))
      collectReaders(user->getResult(0), readers);
    else
      readers.push_back(user);
  }
}

bool Copy::standsFor(Operation *user) const {
  // A copy fills masked elements with zero, whatever `other` is.
  auto pointers = dyn_cast<LoadOp>(load);
  if (!isa<LocalAllocOp>(user) ||
      (pointers && pointers.other() && !isZeroBits(pointers.other())))
    return false;
  SmallVector<Operation *> readers;
  collectReaders(user->getResult(0), readers);
  return MemDesc::from(user->getResult(0).getType()).layout == slot.layout &&
         all_of(readers, [](Operation *reader) {
           return isMma(reader) || isa<LocalLoadOp>(reader);
         });
}

int64_t Ring::slotBytes() const {
  int64_t bytes = 0;
  for (const MemDesc &slot : slots)
    bytes += slot.bytes();
  return bytes;
}

bool ConsumerRange::contains(Operation *op) const {
  op = first->getBlock()->findAncestorOpInBlock(*op);
  return op && !op->isBeforeInBlock(first) && !last->isBeforeInBlock(op) &&
         !hoisted.contains(op);
}

void ConsumerRange::findInvariants(bool persistent) {
  auto outside = [&](Value value) {
    return !value.getDefiningOp() || !contains(value.getDefiningOp());
  };
  for (Operation &op : ops())
    if (isHoistable(&op) && all_of(op.getOperands(), outside) &&
        !(persistent && (isa<ProgramIdOp>(&op) ||
                         isa<RankedTensorType>(op.getResult(0).getType()))))
      hoisted.insert(&op);
}

const Copy *Plan::copyOf(Operation *load) const {
  for (const Channel &channel : channels)
    for (const Copy &copy : channel.copies)
      if (copy.load == load)
        return &copy;
  return nullptr;
}

bool Plan::handsOver() const {
  return any_of(rings, [](const Ring &ring) { return ring.handsOver; });
}

int64_t Plan::producerWarps() const {
  bool isAllBulk = all_of(channels, [](const Channel &channel) {
    // Triton parks the rest of a warp group, and a cluster's barrier needs all.
    return all_of(channel.copies, [](const Copy &copy) {
      return copy.isBulk() && !isMulticast(copy.load);
    });
  });
  return isAllBulk ? 1 : kWarpsPerGroup;
}

void Plan::annotate(pipe::ScheduleAttr schedule) const {
  MLIRContext *context = schedule.getContext();
  function->setAttr(pipe::kSchedule, schedule);
  if (!schedule.getPersistent()) {
    range.first->setAttr(pipe::kFirst, UnitAttr::get(context));
    range.last->setAttr(pipe::kLast, UnitAttr::get(context));
  }
  for (auto [number, channel] : llvm::enumerate(channels))
    for (const Copy &copy : channel.copies)
      copy.load->setAttr(pipe::kCopy,
                         pipe::CopyAttr::get(context, number, channel.ring,
                                             rings[channel.ring].depth,
                                             copy.slot.type(), copy.dim,
                                             copy.width, channel.isDeferred));
}

FailureOr<SmallVector<Plan, 0>> Plan::take(FuncOp kernel) {
  SmallVector<Plan, 0> plans;
  kernel->removeAttr(pipe::kSchedule);
  SmallVector<std::pair<Operation *, pipe::CopyAttr>> marked;
  kernel->walk([&](Operation *op) {
    if (op->removeAttr(pipe::kFirst) || isPersistent(op)) {
      plans.emplace_back().range.first = op;
      plans.back().function = kernel;
    }
    if ((op->removeAttr(pipe::kLast) || isPersistent(op)) && !plans.empty())
      plans.back().range.last = op;
    if (auto copy =
            dyn_cast_or_null<pipe::CopyAttr>(op->removeAttr(pipe::kCopy)))
      marked.emplace_back(op, copy);
  });
  if (plans.empty() || any_of(plans, [](const Plan &plan) {
        return !plan.range.last ||
               plan.range.first->getBlock() != plan.range.last->getBlock();
      }))
    return kernel.emitError("a schedule needs a loop over programs, or "
                            "pipe.first and pipe.last in one block");
  for (auto [load, copy] : marked) {
    Plan &plan = *std::find_if(
        plans.begin(), plans.end() - 1,
        [load = load](const Plan &each) { return each.range.contains(load); });
    if (!isa<LoadOp, DescriptorLoadOp>(load) || !plan.range.contains(load) ||
        size_t(copy.getChannel()) > plan.channels.size() ||
        size_t(copy.getRing()) > plan.rings.size() ||
        !MemDesc::classof(copy.getBuffer()) ||
        (isa<LoadOp>(load) && copy.getWidth() < 1))
      return load->emitError("pipe.copy needs a load in the consumer's range, "
                             "with channels and rings numbered in order");
    if (size_t(copy.getChannel()) == plan.channels.size())
      plan.channels.push_back(
          {{}, {}, unsigned(copy.getRing()), copy.getDeferred()});
    if (size_t(copy.getRing()) == plan.rings.size())
      plan.rings.emplace_back().depth = copy.getDepth();
    Channel &channel = plan.channels[copy.getChannel()];
    channel.copies.push_back({load, MemDesc::from(copy.getBuffer()),
                              copy.getDim(), copy.getWidth()});
    if (Ring &ring = plan.rings[channel.ring];
        ring.slots.size() < channel.copies.size())
      ring.slots.push_back(channel.copies.back().slot);
  }
  return plans;
}

} // namespace warpweave
