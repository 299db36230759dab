// Views of ops on floats that have a certain attribute.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// A comparison that holds where both are the same number.
struct EqualRealsOp : CmpFOp {
  using CmpFOp::CmpFOp;
  static bool classof(Operation *op) {
    constexpr int64_t kOrderedEqual = 1;
    return CmpFOp::classof(op) &&
           EqualRealsOp(op).integer("predicate") == kOrderedEqual;
  }
};

/// A dot of 32-bit floats with another precision than tf32, or of wider ones.
struct PreciseDotOp : DotOp {
  using DotOp::DotOp;
  static bool classof(Operation *op) {
    constexpr int64_t kTf32 = 0;
    if (!DotOp::classof(op))
      return false;
    int64_t bits = elementBits(op->getOperand(0).getType());
    return bits > 32 ||
           (bits == 32 && PreciseDotOp(op).integer("inputPrecision") != kTf32);
  }
};

} // namespace warpweave
