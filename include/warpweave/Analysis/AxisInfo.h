// What is known about runs of integers and pointers along a tensor's axes, in
// Triton's terms: enough to prove how wide a copy may be.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// Along one axis, in aligned runs. All three are powers of two.
struct Axis {
  /// Runs of this length count up by one element.
  int64_t contiguity = 1;
  /// Divides the first value of each such run; in bytes for pointers.
  int64_t divisibility = 1;
  /// Runs of this length hold one value.
  int64_t constancy = 1;

  bool operator==(const Axis &other) const {
    return contiguity == other.contiguity &&
           divisibility == other.divisibility && constancy == other.constancy;
  }
};

/// Tells Triton, and this analysis, what divides the scalar result of `op`.
void setDivisibility(Operation *op, int32_t divisor);

/// Takes from a copy of an op what the user promised of the original.
void dropAxisHints(Operation *op);

class AxisInfo {
public:
  /// A scalar has one axis.
  using Axes = SmallVector<Axis, 2>;

  explicit AxisInfo(FuncOp function);

  Axis axisOf(Value value, unsigned dim) const;

  /// How many elements along `dim` one aligned access can read: they are
  /// adjacent, and the mask treats them alike.
  int64_t vectorWidth(LoadOp load, int64_t dim) const;

private:
  Axes infer(Value value) const;
  Axes inferResult(Operation *op) const;
  Axis inferElementwise(Operation *op, unsigned dim) const;

  DenseMap<Value, Axes> known;
};

} // namespace warpweave
