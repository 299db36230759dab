// What a value is computed from, and how often a loop runs.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// `roots` and all values that they are computed from, through loops and
/// branches, whose bounds and conditions count too.
SetVector<Value> dependenciesOf(ValueRange roots);

template <typename... Ops> bool dependsOn(ValueRange roots) {
  return any_of(dependenciesOf(roots), [](Value value) {
    return isa_and_nonnull<Ops...>(value.getDefiningOp());
  });
}

/// Whether `value` is defined outside the regions of `op`.
bool isDefinedOutside(Value value, Operation *op);

/// Whether the value comes from a reduction or the like.
bool takesAllWarps(Value value);

/// The trip count, if the bounds differ by a constant.
std::optional<int64_t> tripCount(ForOp loop);

/// Whether an op that loads must not cross can run between the two.
bool mayStoreBetween(Operation *from, Operation *to);

/// Whether such an op can run ahead of this one, also in an earlier iteration.
bool mayFollowStore(Operation *op);

/// Whether Triton's pipeliner could take the load ahead of an earlier store.
bool pipelinerMayPassStore(Operation *load);

} // namespace warpweave
