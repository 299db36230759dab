// What a launch has to compute and to test for a rewritten kernel.
#pragma once

#include "warpweave/Analysis/Affine.h"

namespace warpweave {

/// A list of expressions, each of four numbers: an opcode, a width and two
/// operands. `_compiler/guard_values.py` evaluates it, for all programs at
/// once.
class Guard {
public:
  enum Opcode : int64_t {
    // Leaves. Those that vary have an axis of their own in place of a width.
    Constant,
    Parameter,
    Programs,
    /// From the least of its first operand up to the most of the second.
    Count,
    // As the IR computes them.
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Minimum,
    Maximum,
    Cast,
    // In unbounded integers.
    Times,
    Plus,
    // Refuse the launch unless the first operand is at least the second, has
    // no value twice, or has each twice in a row along an axis.
    AtLeast,
    Distinct,
    Paired
  };

  /// None if a launch does not evaluate the op.
  static std::optional<Opcode> opcodeOf(Operation *op);

  explicit Guard(AffineAnalysis &analysis) : analysis(analysis) {}

  /// Each gives the number of an expression. Nothing in `sum` may be unknown.
  int64_t evaluate(const Polynomial &sum);
  int64_t constant(int64_t value) { return emit(Constant, 64, value); }
  int64_t emit(Opcode opcode, int64_t width, int64_t a, int64_t b = 0);

  void require(const Range &range);
  void requireMultiple(int64_t expression, int64_t divisor);
  /// The one along which a loop's counter varies. The first is the grid's.
  int64_t axisOf(Value counter) {
    int64_t at = ofScalar(counter);
    return code[4 * at + 1];
  }

  SmallVector<int64_t> code;

private:
  int64_t count(int64_t end);
  int64_t ofAtom(int atom);
  int64_t compute(AffineAnalysis::Atom atom);
  int64_t ofScalar(Value scalar);
  int64_t ofCounter(ForOp loop);

  AffineAnalysis &analysis;
  /// The first three are the grid's.
  int64_t axes = 3;
  DenseMap<int, int64_t> atoms;
  DenseMap<Value, int64_t> scalars;
  std::map<std::array<int64_t, 4>, int64_t> emitted;
};

} // namespace warpweave
