// Changes to a load that stays where it is.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

void setMaskAndOther(LoadOp load, Value mask, Value other);

enum class Eviction { Normal = 1, First, Last };

/// Whether the kernel's author has given no policy. From Triton 3.9 on, a cache
/// modifier counts as one.
bool hasNormalEviction(LoadOp load);
void setEviction(LoadOp load, Eviction policy);

} // namespace warpweave
