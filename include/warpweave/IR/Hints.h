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

/// A loop with `tl.range(flatten=True)`.
struct FlattenedLoop : ForOp {
  using ForOp::ForOp;
  static bool classof(Operation *op) {
    return ForOp::classof(op) && op->hasAttr("tt.flatten");
  }
  void dropHint() { (*this)->removeAttr("tt.flatten"); }
};

} // namespace warpweave
