// Which bytes of shared memory a buffer, a view or an op's scratch space has.
#pragma once

#include "warpweave/Analysis/ControlFlow.h"
#include "warpweave/Report.h"

namespace warpweave {

struct ByteRange {
  int64_t begin, end;
  bool overlaps(const ByteRange &other) const {
    return begin < other.end && other.begin < end;
  }
};
using ByteRanges = SmallVector<ByteRange, 1>;

/// The values that `view` may be a view of and that are views of nothing.
SetVector<Value> originsOf(Value view);

/// Uses the offsets that Triton's allocation wrote. In IR without them, buffers
/// do not overlap and no op has scratch space.
class SharedMemoryMap {
public:
  /// Declines if a buffer's size or origin is unknown.
  static FailureOr<SharedMemoryMap> build(FuncOp function, Decline decline);

  /// All bytes that a memdesc can refer to.
  ByteRanges bytesOf(Value view) const;

  /// A range that contains the op's scratch space, if it has any.
  std::optional<ByteRange> scratchOf(Operation *op) const;

private:
  struct Buffer {
    ByteRange bytes;
    /// Positions in program order between which the buffer is surely live.
    unsigned allocated, lastUsed;
  };

  void extendLifetime(Operation *alloc, Operation *user, LoopNests &nests);

  llvm::MapVector<Operation *, Buffer> buffers;
  DenseMap<Operation *, unsigned> position;
  /// For each loop, the position of its last op.
  DenseMap<Operation *, unsigned> loopEnd;
};

} // namespace warpweave
