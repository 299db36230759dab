#include "warpweave/Transforms/DependentLaunch.h"

namespace warpweave {

/// Triton 3.9 has ops for what the others write in PTX.
static bool isControl(Operation *op, StringRef name, StringRef ptx) {
  auto assembly = dyn_cast<InlineAsmOp>(op);
  return assembly ? assembly.text() == ptx && op->use_empty() &&
                        op->getNumOperands() == 0
                  : op->getName().getStringRef() == name;
}

bool GridWaitOp::classof(Operation *op) {
  return isControl(op, "tt.grid_dependency_wait",
                   "griddepcontrol.wait; // dummy $0");
}

bool GridTriggerOp::classof(Operation *op) {
  return isControl(op, "tt.grid_dependency_launch_dependents",
                   "griddepcontrol.launch_dependents; // dummy $0");
}

void waitFirst(FuncOp kernel) {
  Operation *wait = nullptr;
  kernel->walk([&](Operation *op) {
    if (isa<GridWaitOp>(op) && !wait)
      wait = op;
    else if (isa<GridWaitOp, GridTriggerOp>(op))
      op->erase();
  });
  if (Block &entry = kernel.body().front(); wait)
    wait->moveBefore(&entry, entry.begin());
}

GridWaitOp leadingWait(FuncOp kernel) {
  return dyn_cast<GridWaitOp>(&kernel.body().front().front());
}

} // namespace warpweave
