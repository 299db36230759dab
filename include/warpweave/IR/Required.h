// The attributes that the passes read without asking whether they are there.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace warpweave {

/// Fails, with an error that names it, if an op or a layout lacks one. A Triton
/// that renamed it would otherwise have it read as 0.
mlir::LogicalResult checkRequiredAttributes(mlir::ModuleOp module);

} // namespace warpweave
