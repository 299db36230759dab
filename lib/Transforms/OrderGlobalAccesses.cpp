#include "warpweave/Analysis/Membar.h"
#include "warpweave/IR/Builder.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_ORDERGLOBALACCESSES
#include "Transforms/Passes.h.inc"

namespace {

SyncEffects describeAccesses(FuncOp function) {
  SyncEffects effects;
  function->walk([&](Operation *op) {
    if (isa<BarrierOp>(op)) {
      effects[op].joins = Scope::Region;
    } else if (GlobalUse use = globalUseOf(op); use != GlobalUse::None) {
      Access &access = effects[op].accesses.emplace_back();
      access.space = Access::Global;
      access.order = Access::Total;
      access.writes = use == GlobalUse::Writes;
      access.narrowest = Scope::Region;
    }
  });
  return effects;
}

struct OrderGlobalAccessesPass
    : impl::OrderGlobalAccessesBase<OrderGlobalAccessesPass> {
  void runOnOperation() override {
    for (FuncOp function : functionsOf(getOperation())) {
      for (auto &[op, _] :
           placeBarriers(function, describeAccesses(function))) {
        IRBuilder(op).debugBarrier();
        ++barriersPlaced;
      }
      requireGlobalOrder(function, false);
    }
  }
};

} // namespace
} // namespace warpweave::transforms
