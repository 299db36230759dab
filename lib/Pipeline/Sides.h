// The two halves of `partition-loops`. `rings` has a value for each of the
// plan's.
#pragma once

#include "warpweave/Pipeline/Slice.h"

namespace warpweave {

/// Writes the producer into `block`, and adds `opaqueZero` to its ranges.
void buildProducer(const Plan &plan, const Slice &slice, ValueRange rings,
                   Value opaqueZero, Block &block);

/// Makes the range read from the rings, and release each slot after its use.
void buildConsumer(const Plan &plan, ValueRange rings);

} // namespace warpweave
