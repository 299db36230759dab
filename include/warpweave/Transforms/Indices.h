// Integer tensors as sums of a scalar and of small parts.
#pragma once

#include "warpweave/Analysis/AxisInfo.h"
#include "warpweave/IR/Builder.h"

namespace warpweave {

/// Whether all of a tensor's elements are one scalar, and that scalar.
bool isUniform(Value tensor);
Value uniformValue(IRBuilder &builder, Value tensor);
Value splatLike(IRBuilder &builder, Value scalar, Value tensor);

/// Whether the op only repeats or moves its operand's elements.
bool isReshaping(Operation *op);
Value withoutReshaping(Value tensor);

/// Addends that give a tensor, in its wrapping arithmetic. Null stands for 0.
struct Addends {
  Value scalar;
  /// `steps` differ among a thread's elements, and not among threads.
  Value rest, steps;
  /// Divides `scalar`.
  int64_t alignment = kLargest;
  /// If set, `rest + steps` lies between 0 and this.
  std::optional<int64_t> most = 0;

  static constexpr int64_t kLargest = int64_t(1) << 24;

  /// Whether the sum is the same in unbounded integers.
  bool isExact() const { return most && *most < alignment; }
};

/// Writes each tensor's addends beside it, and so in no deeper loop.
class IndexSplitter {
public:
  IndexSplitter(FuncOp function, bool findSteps)
      : axes(function), findSteps(findSteps) {}

  Addends split(Value tensor);

private:
  Addends compute(IRBuilder &builder, Operation *op);
  Addends splitRange(IRBuilder &builder, MakeRangeOp range);
  Addends scale(IRBuilder &builder, Addends addends, Value factor);
  int64_t alignmentOf(Value uniform) const;

  AxisInfo axes;
  bool findSteps;
  DenseMap<Value, Addends> known;
};

} // namespace warpweave
