// The parts of `split-loops`.
#pragma once

#include "warpweave/Transforms/Fusion.h"
#include "warpweave/Transforms/Iterations.h"

namespace warpweave::transforms {

/// The conditions under which the masks of the loop's loads, stores, selects
/// and branches let everything through. One at least changes with the counter.
SmallVector<Condition> conditionsOf(ForOp loop, Slopes &slopes);

/// Whether an iteration has no effect where `condition` holds in no element.
bool isIdleWithout(ForOp loop, Condition condition);

/// Whether all elements are one constant.
bool isConstant(Value value);

/// Sees to it that the same products are fused once the op's mask is the
/// constant `truth`. It fails, and changes nothing, if that is not certain.
LogicalResult keepRounding(Operation *masked, bool truth, bool usePtx);

/// Takes the masks off a loop in all of whose iterations the conditions hold.
/// Each multiplication stays as fused, or as rounded, as it was.
void removeMasks(ForOp loop, ArrayRef<Condition> conditions, bool usePtx);

} // namespace warpweave::transforms
