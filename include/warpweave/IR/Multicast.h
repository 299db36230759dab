// The marks by which two CTAs come to share their loads.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

constexpr StringLiteral kMulticast = "ww.multicast";

/// On a descriptor's load, and on the copy that stands for it: the program
/// whose id differs in the lowest bit loads the same block. On an arrival or an
/// expect: it goes to that program's CTA too. On a module: its CTAs form such
/// pairs.
inline void setMulticast(Operation *op) {
  op->setAttr(kMulticast,
              IntegerAttr::get(IntegerType::get(op->getContext(), 32), 1));
}
inline bool isMulticast(Operation *op) { return op->hasAttr(kMulticast); }

inline bool containsMulticast(Operation *root) {
  return root
      ->walk([](Operation *op) { return WalkResult(failure(isMulticast(op))); })
      .wasInterrupted();
}

} // namespace warpweave
