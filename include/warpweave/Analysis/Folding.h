// What a compiler may compute itself, once it has unrolled a loop.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// An op that rounds, on numbers which change by the iteration and are
/// constants once a loop is unrolled in full; or null. `ptxas` then computes it
/// itself, with other bits than the hardware's, so no change to the kernel is
/// safe.
Operation *findFoldable(Operation *root);

} // namespace warpweave
