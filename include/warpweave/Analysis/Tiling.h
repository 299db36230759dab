// An access by pointers as a block of a tensor with strides and bounds.
#pragma once

#include "warpweave/Analysis/Affine.h"
#include "warpweave/Report.h"

namespace warpweave {

struct Dimension {
  /// In elements. The launch knows it, and each bound.
  Polynomial stride;
  /// Of the block's first element.
  Polynomial coordinate;
  int64_t block = 1;
  int lane = AffineAnalysis::kNone;
  SmallVector<Polynomial, 1> bounds;
};

/// Whether a load or a store has rows and columns of numbers of 8 to 32 bits.
bool isMatrixAccess(Operation *access);

struct Tiling {
  /// Takes such an access. It declines a block that TMA could not copy.
  static FailureOr<Tiling> of(Operation *access, AffineAnalysis &analysis,
                              Decline decline);

  BlockArgument base;
  /// In elements. The launch knows it.
  Polynomial offset;
  /// The last has the stride 1, and only the last two have lanes.
  SmallVector<Dimension> dimensions;
  /// Whether those two are the tile's columns and then its rows.
  bool isTransposed = false;
  std::set<Range> ranges;
};

} // namespace warpweave
