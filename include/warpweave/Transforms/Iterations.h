// In which iterations of a loop a comparison holds, as code ahead of the loop.
#pragma once

#include "warpweave/Transforms/Intervals.h"

namespace warpweave::transforms {

/// A comparison that has one value in all elements, in a run of iterations.
struct Condition {
  CmpIOp comparison;
  /// The value that lets the loop's work through.
  bool truth;
};

/// What each iteration of a loop adds to all elements of its integers.
class Slopes {
public:
  explicit Slopes(ForOp loop) : loop(loop) {}

  /// None unless that is a constant, for as long as nothing wraps.
  std::optional<int64_t> of(Value value);
  /// Of the margin by which the condition holds. None if it is no signed order.
  std::optional<int64_t> of(Condition condition);

private:
  std::optional<int64_t> compute(Value value);

  ForOp loop;
  DenseMap<Value, std::optional<int64_t>> known;
};

/// Numbers of iterations, as 64-bit scalars: from `begin`, and before `end`.
/// Null stands for the loop's own limit.
struct Run {
  Value begin, end;
};

/// Writes the code that finds in which iterations of a loop conditions hold.
class Iterations {
public:
  /// Whether the counter is signed, and steps by a positive constant.
  static bool canCount(ForOp loop);

  Iterations(IRBuilder &builder, ForOp loop, Slopes &slopes);

  /// Those in which it holds in all elements; or in some, as far as is known.
  std::optional<Run> whereAll(Condition condition);
  std::optional<Run> whereSome(Condition condition);
  Run intersect(Run a, Run b);

  /// The counter's values at which the parts of the loop start, and at which
  /// the last ends: ahead of `inner`, in it, and after it; all within `outer`.
  /// Where some arithmetic may wrap, the last part is the whole loop.
  std::array<Value, 4> limits(Run outer, Run inner);

private:
  Interval marginOf(Condition condition);
  Run solve(Value margin, int64_t slope);
  Value number(int64_t value);
  Value quotient(Value dividend, int64_t divisor);

  IRBuilder &builder;
  ForOp loop;
  Slopes &slopes;
  Intervals always, atFirst;
};

} // namespace warpweave::transforms
