// What a kernel needs of its launch: how many programs run at once, and how
// many threads each has.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// An op at which a program may wait for another, or null. Such a kernel can
/// hang if fewer of its programs are resident than its author counted on.
Operation *findWaitForPrograms(Operation *root);

/// Whether the op runs code that we cannot see into, which may count the CTA's
/// threads, wait for all of them, or take shared memory.
bool mayDependOnCtaSize(Operation *op);

/// Whether the op is PTX that may ask which CTA or thread it runs in.
bool mayReadSpecialRegister(Operation *op);

} // namespace warpweave
