// What a launch's grid and arguments say about a kernel's scalars. These are
// estimates: only a choice among correct schedules may rest on them.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// Integer arithmetic in postfix order, as pairs of a term and a number.
/// `_compiler/cost/formulas.py` evaluates it.
class Formula {
public:
  enum Term : int64_t {
    Unknown,
    Constant,
    Parameter,
    Programs,
    Add,
    Subtract,
    Multiply,
    Divide,
    Minimum,
    Maximum
  };

  explicit Formula(Term leaf = Unknown, int64_t number = 0)
      : code{leaf, number} {}
  Formula(Formula left, Term operation, const Formula &right);

  /// In a program in the middle of the grid. What is loaded is unknown.
  static Formula of(Value scalar);
  /// The iterations that such a program runs.
  static Formula ofTrips(Operation *loop);

  SmallVector<int64_t> code;
};

} // namespace warpweave
