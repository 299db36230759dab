// What a planner must know of `make-persistent`.
#pragma once

#include "warpweave/IR/Ops.h"
#include "warpweave/Report.h"

namespace warpweave::transforms {

/// Declines unless one CTA may run several programs, and each has the same
/// work.
LogicalResult checkPersistence(FuncOp kernel, Decline decline);

} // namespace warpweave::transforms
