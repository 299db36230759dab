// Tiles of several programs or iterations, end to end along one dimension.
#pragma once

#include "warpweave/IR/Builder.h"

namespace warpweave::transforms {

/// A value that has all of theirs along a dimension, where a scalar counts as a
/// column; or that is shared by them.
using Part = std::pair<Value, int>;
constexpr int kShared = -1;

/// Empty for a scalar.
ArrayRef<int64_t> shapeOf(Value value);

/// Whether the op computes each slice along `dim` from its operands' slices.
bool worksBySlices(Operation *op, int dim);

/// The dimension along which such an op then needs that operand.
int operandDim(OpOperand &use, int dim);

/// The type of such a part with `extent` elements along `dim`.
Type stacked(Type type, int dim, int64_t extent);

/// Lays a scalar, or a column along `dim`, over the shape of `type`.
Value spread(IRBuilder &builder, Value value, Type type, int dim);

/// Gives a copy of an op the results of such a part.
void stackResults(Operation *copy, int dim, int64_t extent);

} // namespace warpweave::transforms
