// Programmatic dependent launch: a kernel that starts under the one before it.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// `gdc_wait`. It returns once the kernel before has ended.
struct GridWaitOp : View {
  using View::View;
  static bool classof(Operation *op);
};

/// `gdc_launch_dependents`. A CTA that ends does the same.
struct GridTriggerOp : View {
  using View::View;
  static bool classof(Operation *op);
};

/// Leaves one wait, as the kernel's first op, and no trigger. To wait earlier
/// and to trigger later is always right.
void waitFirst(FuncOp kernel);

/// The kernel's first op if that is a wait; or null.
GridWaitOp leadingWait(FuncOp kernel);

} // namespace warpweave
