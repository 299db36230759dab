// The parts of `fold-scales`.
#pragma once

#include "warpweave/IR/Builder.h"

namespace warpweave::transforms {

constexpr StringLiteral kFoldScales = "fold-scales";

/// A tensor times one number.
struct Scaling {
  /// The factor is a constant, or a splat.
  Value tensor, factor;
  explicit operator bool() const { return bool(tensor); }
};

/// Empty unless the value is such a product.
Scaling scalingOf(Value value);

/// The factor as a scalar.
Value scalarOf(IRBuilder &builder, Value factor);

/// Each returns whether it has changed something.
bool foldSoftmaxes(FuncOp function, bool usePtx);
bool accumulateInDots(ForOp loop);

} // namespace warpweave::transforms
