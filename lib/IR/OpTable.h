// The one table of what Triton's ops do, and of the attributes that we read.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

struct OpInfo {
  enum Kind {
    /// Computes its results from its operands, or only directs control flow.
    Pure,
    /// Pure, and each result element comes from the same one of each operand.
    Elementwise,
    /// Pure, and yields another view of the buffer that is its first operand.
    View,
    /// Touches shared memory, or writes a descriptor.
    Private,
    /// Of global memory.
    Reads,
    Writes,
    /// Keeps its place, yet touches nothing that a kernel can load.
    Pinned,
    /// May do anything, as may any op of Triton's that the table lacks.
    Ordered,
    /// The same, from a dialect that Triton's IR is not known to hold.
    Foreign,
  };

  Kind kind;
  SmallVector<StringRef, 2> required;
};

/// By the op's name alone. Its attributes may make it weaker or stronger.
const OpInfo &infoOf(Operation *op);

} // namespace warpweave
