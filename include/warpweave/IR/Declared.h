// Lets an op that `membar` does not know say what it touches.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// What an op does through one operand, as its own CTA sees it.
enum class Touch : int32_t {
  Nothing,
  Reads,
  Writes,
  /// A copy that the op starts, and that a wait completes, does this.
  CopyReads,
  CopyWrites,
  CopySignals,
  ReadsGlobal,
  /// On an mbarrier, for the region or, if `isPerWarp`, for each warp.
  Arrives,
  /// Every thread does this to another CTA.
  WritesPeer,
  SignalsPeer,
};

struct DeclaredOp : View {
  using View::View;
  static constexpr StringLiteral kTouches = "ww.touches", kJoins = "ww.joins";
  static bool classof(Operation *op) { return op->hasAttr(kTouches); }

  static void declare(Operation *op, ArrayRef<Touch> touches, bool joins) {
    auto codes = llvm::map_to_vector(
        touches, [](Touch touch) { return int32_t(touch); });
    op->setAttr(kTouches, DenseI32ArrayAttr::get(op->getContext(), codes));
    if (joins)
      op->setAttr(kJoins, UnitAttr::get(op->getContext()));
  }

  Touch touch(unsigned operand) {
    return Touch((*this)->getAttrOfType<DenseI32ArrayAttr>(kTouches)[operand]);
  }
  /// Whether the op is a barrier for its region's warps.
  bool joins() { return (*this)->hasAttr(kJoins); }
};

/// Set on a module whose author, rather than Triton, manages shared memory.
constexpr StringLiteral kHandScheduled = "tlx.kernel";

} // namespace warpweave
