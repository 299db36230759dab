#include "warpweave/Report.h"
#include "warpweave/Transforms/Fusion.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_ROUNDADDENDS
#include "Transforms/Passes.h.inc"

namespace {

struct RoundAddendsPass : impl::RoundAddendsBase<RoundAddendsPass> {
  void runOnOperation() override {
    for (Value product : roundAddends(getOperation()))
      report(getArgument(), /*applied=*/true, product.getLoc(),
             "this is rounded ahead of the loop that adds it");
  }
};

} // namespace
} // namespace warpweave::transforms
