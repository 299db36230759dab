#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Intervals.h"
#include "warpweave/Transforms/Passes.h"

#include <set>

namespace warpweave::transforms {

#define GEN_PASS_DEF_ASSUMEAPART
#include "Transforms/Passes.h.inc"

namespace {

/// Adds the parameters that the access starts from. Fails if it may start from
/// anything else.
LogicalResult addParameters(Operation *access, FuncOp kernel,
                            std::set<int64_t> &parameters) {
  SetVector<Value> sources;
  sources.insert(access->getOperand(0));
  for (size_t i = 0; i < sources.size(); ++i) {
    Value value = sources[i];
    Operation *op = value.getDefiningOp();
    if (!op && value.getParentBlock() == &kernel.body().front())
      parameters.insert(cast<BlockArgument>(value).getArgNumber());
    else if (op && (keepsElements(op) || isa<AddPtrOp, MakeDescriptorOp>(op)))
      sources.insert(op->getOperand(0));
    else if (SmallVector<Value> incoming = incomingValues(value);
             !incoming.empty())
      sources.insert_range(incoming);
    else
      return failure();
  }
  return success();
}

struct AssumeApartPass : impl::AssumeApartBase<AssumeApartPass> {
  using AssumeApartBase::AssumeApartBase;

  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel)
      return;
    Decline decline{getArgument()};
    std::set<int64_t> read, written;
    Operation *held = nullptr;
    auto add = [&](Operation *op) -> LogicalResult {
      Effect effect = effectOf(op);
      if (effect == Effect::Ordered && !isa<BarrierOp, FuncOp>(op))
        return decline(op, "this is no plain load or store");
      bool reads =
          effect == Effect::GlobalRead && (everyLoad || mayFollowStore(op));
      if (!reads && effect != Effect::GlobalWrite)
        return success();
      if (failed(addParameters(op, kernel, reads ? read : written)))
        return decline(op, "this address does not start from an argument");
      if (any_of(read, [&](int64_t each) { return written.count(each); }))
        return decline(op, "an argument is stored to, and loaded from later");
      held = reads ? op : held;
      return success();
    };
    if (kernel->walk([&](Operation *op) { return WalkResult(add(op)); })
            .wasInterrupted() ||
        !held)
      return;
    setApart(kernel);
    addFinding(getOperation(), "read", llvm::to_vector(read));
    addFinding(getOperation(), "written", llvm::to_vector(written));
    report(getArgument(), /*applied=*/true, held->getLoc(),
           "loads pass the stores before them, in a launch whose tensors lie "
           "apart");
  }
};

} // namespace
} // namespace warpweave::transforms
