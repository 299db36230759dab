// What the producer needs, and where it has to keep in step with the consumer.
#include "warpweave/IR/Effects.h"
#include "warpweave/Pipeline/Slice.h"

namespace warpweave {
namespace {

using OpRange = llvm::iterator_range<Block::iterator>;

/// The layout in which the producer holds a copy's pointers.
Attribute producerLayout(const Copy &copy) {
  const Shape &shape = copy.slot.shape;
  Shape order{copy.dim};
  for (int64_t dim = shape.size() - 1; dim >= 0; --dim)
    if (dim != copy.dim)
      order.push_back(dim);
  Shape size(shape.size(), 1), lanes = size, warps = size;
  size[copy.dim] = copy.width;
  int64_t lanesLeft = kWarpSize, warpsLeft = kWarpsPerGroup;
  for (int64_t dim : order) {
    // The last dimension takes all threads that are left, copies or not.
    int64_t room = dim == order.back() ? INT32_MAX : shape[dim] / size[dim];
    // A thread's copies share their row, and so their mask, where they can.
    if (dim == copy.dim && dim != order.back())
      room =
          std::min(room, kCacheLine / byteSize(copy.slot.element) / copy.width);
    lanes[dim] = std::min(lanesLeft, room);
    warps[dim] = std::min(warpsLeft, room / lanes[dim]);
    lanesLeft /= lanes[dim];
    warpsLeft /= warps[dim];
  }
  return Layout::blocked(copy.load->getContext(), size, lanes, warps, order);
}

/// Finds the runs of stores among `ops` that the producer must not get ahead
/// of, or fall behind.
void findRendezvous(Plan &plan, const Slice &slice, OpRange ops,
                    bool readsFollow) {
  auto reads = [&](Operation &op) {
    auto inside = [&](Operation *load) { return op.isAncestor(load); };
    return any_of(slice.repeatedLoads(), inside) ||
           any_of(plan.channels,
                  [&](const Channel &at) { return inside(at.lastLoad()); });
  };
  bool open = false;
  for (Operation &op : ops) {
    bool readsLater =
        !loadsFirst(plan.function) &&
        (readsFollow ||
         any_of(OpRange(std::next(op.getIterator()), ops.end()), reads));
    if (reads(op)) {
      open = false;
      // Programs are not ordered among themselves.
      bool repeats = isa<ForOp, WhileOp>(&op) && !isPersistent(&op);
      for (Region &region : op.getRegions())
        for (Block &block : region)
          findRendezvous(plan, slice, block, readsLater || repeats);
    } else if (!blocksLoads(&op)) {
      continue;
    } else if (open) {
      plan.rendezvous.back().last = &op;
    } else if (readsLater || !slice.repeatedLoads().empty()) {
      open = true;
      plan.rendezvous.push_back({&op, &op, unsigned(plan.rings.size())});
      Ring &ring = plan.rings.emplace_back();
      ring.handsOver = readsLater;
      ring.depth = readsLater ? 1 : 2;
    }
  }
}

} // namespace

SmallVector<std::pair<Value, Attribute>> operandsOf(const Copy &copy) {
  SmallVector<std::pair<Value, Attribute>> operands;
  if (auto load = dyn_cast<LoadOp>(copy.load)) {
    operands.emplace_back(load.pointer(), producerLayout(copy));
    if (load.mask())
      operands.emplace_back(load.mask(), producerLayout(copy));
  } else {
    for (Value operand : copy.load->getOperands())
      operands.emplace_back(operand, Attribute());
  }
  return operands;
}

LogicalResult sliceProducer(Plan &plan, Slice &slice) {
  for (const Channel &channel : plan.channels) {
    if (failed(slice.requireControl(channel.lastLoad())))
      return failure();
    for (const Copy &copy : channel.copies)
      for (auto [value, layout] : operandsOf(copy))
        if (failed(slice.require(value, layout)))
          return failure();
  }
  findRendezvous(plan, slice, plan.range.ops(), /*readsFollow=*/false);
  return success();
}

} // namespace warpweave
