// What a planner must know of `make-persistent`.
#pragma once

#include "warpweave/IR/Ops.h"
#include "warpweave/Report.h"

namespace warpweave::transforms {

/// Declines unless one CTA may run several programs. They must have the same
/// work, unless `uneven`.
LogicalResult checkPersistence(FuncOp kernel, bool uneven, Decline decline);

/// The part of that which holds on any target.
LogicalResult checkPrograms(FuncOp kernel, bool uneven, Decline decline);

} // namespace warpweave::transforms
