// What the ops on scalar integers compute.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// Takes the operands and the result's width. A division by 0 gives 0.
using IntegerFunction = APInt (*)(ArrayRef<APInt>, unsigned);

/// Null unless the op computes a scalar integer from others.
IntegerFunction integerFunctionOf(Operation *op);

/// The same for each element, if the op takes tensors.
IntegerFunction elementFunctionOf(Operation *op);

} // namespace warpweave
