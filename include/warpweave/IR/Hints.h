// Views of what a kernel's author tells the compiler.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// `tl.assume`.
WW_PLAIN_VIEW(AssumeOp, "llvm.intr.assume");

/// A loop with `tl.range(flatten=True)`.
struct FlattenedLoop : ForOp {
  using ForOp::ForOp;
  static bool classof(Operation *op) {
    return ForOp::classof(op) && op->hasAttr("tt.flatten");
  }
  void dropHint() { (*this)->removeAttr("tt.flatten"); }
};

} // namespace warpweave
