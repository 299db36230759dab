// Which warps hold which elements of a tensor.
#pragma once

#include "warpweave/IR/Types.h"

namespace warpweave {

/// A set of threads that a barrier can join, from narrow to wide.
enum class Scope { Thread, Warp, WarpGroup, Region };

/// The warp part of a linear layout: each bit of the warp index sets one bit of
/// one coordinate, or none if the warps that differ in it hold copies.
class WarpLayout {
public:
  struct Bit {
    int64_t dim, bit;
    bool operator==(const Bit &other) const {
      return dim == other.dim && bit == other.bit;
    }
  };

  /// Fails for layouts that we do not know or that mix coordinate bits.
  static std::optional<WarpLayout> of(Type tensor);

  /// The layout in which every warp holds all of dimension `dim`.
  WarpLayout spanning(int64_t dim) const;

  /// Whether different warps hold different parts of dimension `dim`.
  bool splits(int64_t dim) const;

  /// Whether some warp holds, in `target`, an element that it lacks here.
  bool movesBetweenWarps(const WarpLayout &target) const;

  /// The narrowest scope that contains all holders of each element, in this
  /// layout and in `other`.
  Scope scopeSharedWith(const WarpLayout &other) const;

private:
  SmallVector<std::optional<Bit>> bits;
};

} // namespace warpweave
