// Bounds on the integers and addresses of a range, as code ahead of that range.
#pragma once

#include "warpweave/Pipeline/Plan.h"

namespace warpweave {

/// Two 64-bit scalars between which every element of a value lies, in every
/// iteration. A pointer counts in bytes.
struct Interval {
  Value low, high;
  explicit operator bool() const { return bool(low); }
};

class Intervals {
public:
  Intervals(IRBuilder &builder, const ConsumerRange &range);

  /// Empty if the value depends on memory, or on an op without a rule here.
  Interval of(Value value);

  /// The first and the last byte that the op's first operand reaches, which is
  /// pointers or a descriptor. Masks are ignored.
  Interval bytesOf(Operation *access);

  /// Whether the intervals hold. They do not if some arithmetic wraps, or if a
  /// division may see a negative number.
  Value areSound() const { return sound; }

private:
  Interval compute(Value value);
  Interval ofResult(Operation *op);
  Interval ofQuotient(Operation *op);
  Interval ofRemainder(Operation *op);
  Interval ofCounter(ForOp loop);
  Interval ofCarried(ForOp loop, unsigned index, bool afterLoop);
  Interval ofIncrement(Value next, Value carried);
  Value lastIteration(ForOp loop);

  bool isAvailable(Value value) const;
  Interval point(int64_t value);
  Interval exactly(Value scalar);
  Interval sum(Interval a, Interval b);
  Interval product(Interval a, Interval b);
  Interval hull(Interval a, Interval b);
  Interval inBytes(Interval offsets, Type pointers);
  Value divide(Value dividend, Value divisor);
  Interval assumeWithin(Interval interval, int64_t low, int64_t high);
  Interval assumeFits(Interval interval, int64_t bits);

  IRBuilder &builder;
  const ConsumerRange &range;
  Value sound;
  DenseMap<Value, Interval> known;
};

} // namespace warpweave
