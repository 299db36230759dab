// Asks at run time whether a program's stores can reach its producer's loads.
//
// Nothing tells the compiler that two arguments are different tensors. So each
// program bounds its own addresses before it starts. If the loads lie apart
// from the stores, the producer runs ahead; if not, it waits for each store.
#pragma once

#include "warpweave/Pipeline/Slice.h"

namespace warpweave {

/// Whether a load of other bytes than the op writes may move across it.
bool ordersOnlyItsOwnBytes(Operation *op);

/// Declines unless the test can be made. It leaves the kernel as it is.
LogicalResult canTestAliasing(const Plan &plan, const Slice &slice,
                              Decline decline);

/// Computes, before the range, whether its stores may reach what the producer
/// loads. Null if that cannot be told.
Value testAliasing(const Plan &plan, const Slice &slice);

} // namespace warpweave
