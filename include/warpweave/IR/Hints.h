// Views of what a kernel's author tells the compiler.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// `tl.assume`.
WW_PLAIN_VIEW(AssumeOp, "llvm.intr.assume");

/// What the launch has found an integer argument to be a multiple of.
inline int64_t divisibilityOf(FuncOp function, unsigned argument) {
  DictionaryAttr attributes = function.argumentAttributes(argument);
  auto multiple = attributes ? attributes.getAs<IntegerAttr>("tt.divisibility")
                             : IntegerAttr();
  return multiple ? multiple.getInt() : 1;
}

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

/// A loop with `tl.range(flatten=True)`.
struct FlattenedLoop : ForOp {
  using ForOp::ForOp;
  static bool classof(Operation *op) {
    return ForOp::classof(op) && op->hasAttr("tt.flatten");
  }
  void dropHint() { (*this)->removeAttr("tt.flatten"); }
};

} // namespace warpweave
