// Turns the range into the consumer: its loads become slots of the rings.
#include "Sides.h"
#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

/// The earliest or the latest op of `block` that holds one of `ops`.
Operation *outermost(Block *block, ArrayRef<Operation *> ops, bool latest) {
  Operation *found = nullptr;
  for (Operation *op : ops) {
    op = block->findAncestorOpInBlock(*op);
    if (!found || found->isBeforeInBlock(op) == latest)
      found = op;
  }
  return found;
}

class ChannelReader {
public:
  ChannelReader(const Channel &channel, Value ring)
      : channel(channel), block(channel.lastLoad()->getBlock()), ring(ring),
        acquire(IRBuilder::after(channel.copies.front().load)
                    .build<pipe::AcquireOp>(ring)) {}

  void run() {
    for (auto [index, copy] : llvm::enumerate(channel.copies)) {
      SmallVector<OpOperand *> inRegisters;
      for (OpOperand &use : copy.load->getUses()) {
        if (copy.standsFor(use.getOwner()))
          readInPlace(use.getOwner()->getResult(0), index, {});
        else
          inRegisters.push_back(&use);
      }
      if (!inRegisters.empty())
        readIntoRegisters(index, inRegisters);
    }
    placeAcquire();
    IRBuilder builder =
        IRBuilder::after(outermost(block, readers, /*latest=*/true));
    builder.build<pipe::ReleaseOp>(ring, acquire, Value());
  }

private:
  Value bufferAt(IRBuilder &builder, unsigned index) {
    return builder.build<pipe::BufferOp>(channel.copies[index].slot.type(),
                                         ring, acquire, index);
  }

  /// Each reader gets its own views of the slot, which then move with it.
  void readInPlace(Value buffer, unsigned index,
                   SmallVector<Operation *> views) {
    for (OpOperand &use : llvm::make_early_inc_range(buffer.getUses())) {
      Operation *reader = use.getOwner();
      if (isMemDescView(reader)) {
        views.push_back(reader);
        readInPlace(reader->getResult(0), index, views);
        views.pop_back();
        continue;
      }
      IRBuilder builder(reader);
      Value view = bufferAt(builder, index);
      for (Operation *original : views) {
        MemDesc desc = MemDesc::from(original->getResult(0).getType());
        desc.isMutable = true;
        Operation *copy = builder.remake(original, desc.type());
        copy->setOperand(0, view);
        view = copy->getResult(0);
      }
      use.set(view);
      readers.push_back(reader);
    }
  }

  void readIntoRegisters(unsigned index, ArrayRef<OpOperand *> uses) {
    const Copy &copy = channel.copies[index];
    auto users = llvm::map_to_vector(
        uses, [](OpOperand *use) { return use->getOwner(); });
    IRBuilder builder(outermost(block, users, /*latest=*/false));
    builder.location = copy.load->getLoc();
    Value tile = builder.convert<LocalLoadOp>(
        bufferAt(builder, index), copy.load->getResult(0).getType());
    readers.push_back(tile.getDefiningOp());
    auto load = dyn_cast<LoadOp>(copy.load);
    if (load && load.other() && !isZeroBits(load.other()))
      tile = builder.select(load.mask(), tile, load.other());
    for (OpOperand *use : uses)
      use->set(tile);
  }

  /// The consumer waits as late as it can, but before it stores: the store may
  /// overwrite what the producer has yet to copy.
  void placeAcquire() {
    Operation *needed = outermost(block, llvm::to_vector(acquire->getUsers()),
                                  /*latest=*/false);
    Operation *place = acquire->getNextNode();
    while (place != needed && !blocksLoads(place))
      place = place->getNextNode();
    acquire->moveBefore(place);
  }

  const Channel &channel;
  Block *block;
  Value ring;
  pipe::AcquireOp acquire;
  SmallVector<Operation *> readers;
};

} // namespace

void buildConsumer(const Plan &plan, ValueRange rings) {
  for (const Channel &channel : plan.channels)
    ChannelReader(channel, rings[channel.ring]).run();
  for (const Rendezvous &meeting : plan.rendezvous) {
    Value ring = rings[meeting.ring];
    Value state = IRBuilder(meeting.first).build<pipe::AcquireOp>(ring);
    IRBuilder::after(meeting.last).build<pipe::ReleaseOp>(ring, state, Value());
  }
}

} // namespace warpweave
