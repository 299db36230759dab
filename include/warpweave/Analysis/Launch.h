// What the arguments of a launch say about its loops.
#pragma once

#include "warpweave/IR/Ops.h"

namespace warpweave {

/// An integer parameter of the kernel, and a value for it.
struct Threshold {
  BlockArgument parameter;
  int64_t least;
};

/// From which value of the one parameter in its bounds the first program runs
/// `loop` so many times. This takes the count to grow with the parameter, which
/// is not proved: only a choice among correct schedules may rest on it.
std::optional<Threshold> thresholdFor(ForOp loop, int64_t iterations);

/// As the source has it, or else by its position.
std::string nameOf(BlockArgument parameter);

} // namespace warpweave
