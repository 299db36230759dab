// A register layout as a linear map over the bits of indices.
#pragma once

#include "warpweave/IR/Types.h"

namespace warpweave {

/// Each bit of a register, lane or warp index has a basis: the row-major index
/// of an element, or 0 if the bit tells copies apart. A register holds the XOR
/// of the bases that are selected.
struct LinearLayout {
  SmallVector<int64_t> registers, lanes, warps;

  /// Knows blocked and linear layouts, and their slices, within one CTA.
  static std::optional<LinearLayout> of(Type tensor);

  /// A tensor like `tensor`, in this layout.
  RankedTensorType appliedTo(Type tensor) const;

  /// The element in a register of the first thread.
  int64_t elementIn(unsigned index) const;
};

} // namespace warpweave
