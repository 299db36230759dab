// What Triton's ops do, since unregistered ops carry no effects or traits.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

enum class Effect {
  /// Computes its results from its operands, or only directs control flow.
  None,
  /// Touches shared memory or writes a descriptor; nothing the user can alias.
  Private,
  GlobalRead,
  /// A plain store.
  GlobalWrite,
  /// Atomics, volatile loads, barriers, prints and whatever we do not know.
  Ordered,
};

/// The op's own effect, without those of the ops in its regions.
Effect effectOf(Operation *op);

/// False for an op that is of a dialect that Triton's IR is not known to hold.
bool isKnown(Operation *op);

/// What an op does to global memory. What we do not know counts as a write.
enum class GlobalUse { None, Reads, Writes };
GlobalUse globalUseOf(Operation *op);

/// The strongest effect of the op and of the ops in its regions.
Effect strongestEffect(Operation *op);

/// Whether a load from global memory may not move across the op.
inline bool blocksLoads(Operation *op) {
  return strongestEffect(op) >= Effect::GlobalWrite;
}

/// Whether the op may run earlier in its block, or once for a whole loop: it
/// has one result and no effect that another op could see.
bool isHoistable(Operation *op);

bool isAtomic(Operation *op);

/// Whether each result element depends on the same element of each operand and
/// on nothing else, so that the op works in any layout and on any warp.
bool isElementwise(Operation *op);

/// Whether the op takes the special-function unit, as `exp` and a division do.
bool isTranscendental(Operation *op);

/// Whether the op yields another view of the buffer that is its first operand.
bool isMemDescView(Operation *op);

/// Whether the op is a dot by its target's widest MMA. In TTIR, any dot is.
bool isMma(Operation *op);
bool containsMma(Operation *root);

/// The values that flow unchanged into `value`: into a block argument, or into
/// a result of control flow, a select or a dot wait. Empty for other values.
SmallVector<Value> incomingValues(Value value);

} // namespace warpweave
