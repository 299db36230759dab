// Bounds on the integers and addresses of some ops, as code ahead of them.
#pragma once

#include "warpweave/IR/Builder.h"

namespace warpweave {

/// Two 64-bit scalars between which every element of a value lies, in every
/// iteration. A pointer counts in bytes.
struct Interval {
  Value low, high;
  explicit operator bool() const { return bool(low); }
};

/// Whether each element of the op's result is one of its operand's.
bool keepsElements(Operation *op);

class Intervals {
public:
  /// The code goes where `builder` is, and will run right ahead of `first`. It
  /// takes no value from an op that `isLater`.
  Intervals(IRBuilder &builder, Operation *first,
            std::function<bool(Operation *)> isLater);

  /// From here on, the intervals hold only in the loop's first iteration.
  void keepToFirstIteration(ForOp loop);

  /// Empty if the value depends on memory, or on an op without a rule here.
  Interval of(Value value);

  /// The first and the last byte that the op's first operand reaches, which is
  /// pointers or a descriptor. Masks are ignored.
  Interval bytesOf(Operation *access);

  /// Whether the two share no number.
  Value areApart(Interval a, Interval b);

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
  Operation *first;
  std::function<bool(Operation *)> isLater;
  ForOp once;
  Value sound;
  DenseMap<Value, Interval> known;
};

} // namespace warpweave
