#pragma once

#include "warpweave/IR/Builder.h"
#include "warpweave/IR/Hints.h"

namespace warpweave::transforms {

/// Two loops that Triton fuses into one. The prologue and the epilogue are the
/// outer loop's ops before and after the inner loop.
struct Nest {
  FlattenedLoop outer;
  ForOp inner;

  /// Whether the op is, or lies in, an op of the epilogue or the outer yield.
  bool isInEpilogue(Operation *op) {
    Operation *ancestor = outer.body().findAncestorOpInBlock(*op);
    return ancestor && inner->isBeforeInBlock(ancestor);
  }
};

/// Whether the op or one inside it accesses global memory.
bool accessesGlobalMemory(Operation *op);

/// The loads in the outer loop that the inner loop's bounds come from.
SmallVector<Operation *> loadsOfBounds(Nest nest);

/// Why no rewrite makes the nest safe to fuse; empty if one does.
StringRef obstacleToFusion(Nest nest);

/// Gives the loop bounds from which the fusion gets the right trip count.
/// Returns whether that changed them.
bool guardTripCount(ForOp loop);

} // namespace warpweave::transforms
