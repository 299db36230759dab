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

/// The trip count, if the bounds differ by a constant.
std::optional<int64_t> tripCount(ForOp loop);

/// Whether an op that loads must not cross can run between the two.
bool mayStoreBetween(Operation *from, Operation *to);

} // namespace warpweave
