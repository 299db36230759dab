// Which loads of a kernel a producer makes, and into which rings. A target's
// planner settles all of this before anything is rewritten.
#pragma once

#include "warpweave/Dialect/Pipe/Pipe.h"
#include "warpweave/Report.h"

namespace warpweave {

/// The name under which users know all of these passes.
constexpr StringLiteral kWarpPipeline = "warp-pipeline";

/// One load that the producer makes into shared memory.
struct Copy {
  Operation *load;
  MemDesc slot;
  /// For pointers: the contiguous axis, and the elements in one copy.
  int64_t dim = 0, width = 0;

  bool isBulk() const { return isa<DescriptorLoadOp>(load); }
  /// Whether `user` only puts the loaded tile where a slot would have it.
  bool standsFor(Operation *user) const;
};

/// Loads of one block that are needed together, and so fill one slot.
struct Channel {
  SmallVector<Copy, 2> copies;
  /// For the planner: the first and the last op of that block that need them.
  std::pair<Operation *, Operation *> readers;
  unsigned ring = 0;
  /// Whether the first is a deferred MMA.
  bool isDeferred = false;

  /// Where the producer fills it.
  Operation *lastLoad() const { return copies.back().load; }
};

/// Channels that never run at the same time share one.
struct Ring {
  SmallVector<MemDesc, 2> slots;
  int64_t depth = 1;
  /// The producer waits for each release before it goes on.
  bool handsOver = false;
  /// For the planner.
  int64_t bulkBytes = 0;
  bool usesPointers = false, inDotLoop = false;

  int64_t slotBytes() const;
};

/// Ops with side effects, from `first` to `last`, that the producer's loads may
/// not cross. A ring without buffers keeps both sides in order around them.
struct Rendezvous {
  Operation *first, *last;
  unsigned ring;
};

/// The ops of one block that the consumer runs beside the producer.
struct ConsumerRange {
  Operation *first = nullptr, *last = nullptr;
  /// Those among them that will run once, ahead of both sides.
  SetVector<Operation *> hoisted;

  llvm::iterator_range<Block::iterator> ops() const {
    return {first->getIterator(), std::next(last->getIterator())};
  }
  bool contains(Operation *op) const;
  /// Fills `hoisted`. A persistent CTA hoists only what all its programs share.
  void findInvariants(bool persistent);
};

struct Plan {
  FuncOp function;
  Decline decline{kWarpPipeline};
  ConsumerRange range;
  SmallVector<Channel, 0> channels;
  SmallVector<Ring, 0> rings;
  SmallVector<Rendezvous> rendezvous;

  /// Null if the consumer makes this load itself.
  const Copy *copyOf(Operation *load) const;
  bool handsOver() const;
  /// A warp group for `cp.async`, and a warp for TMA.
  int64_t producerWarps() const;

  /// Leaves the plan on the kernel's ops, for the passes that carry it out.
  void annotate(pipe::ScheduleAttr schedule) const;
  /// Reads that back for each phase, without the rendezvous, and removes it.
  static FailureOr<SmallVector<Plan, 0>> take(FuncOp kernel);
};

/// The ops that read a buffer through its views.
void collectReaders(Value buffer, SmallVectorImpl<Operation *> &readers);

} // namespace warpweave
