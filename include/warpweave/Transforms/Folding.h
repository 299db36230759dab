// What a compiler may compute itself, once it has unrolled a loop.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave::transforms {

/// An op whose rounding depends on whether a loop with a constant trip count is
/// unrolled in full, so that no change to the kernel is safe; or null. Either
/// its operands are constants then, and `ptxas` rounds otherwise than the
/// hardware; or it is a loop with a vanishing init.
Operation *findFoldable(Operation *root);

/// Hides each constant init that the first iteration could drop, as from
/// `0 + x * x`, and so leave a bare product to fuse with the next sum.
void hideVanishingInits(ForOp loop);

} // namespace warpweave::transforms
