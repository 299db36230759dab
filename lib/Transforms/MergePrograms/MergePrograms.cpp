#include "MergePrograms.h"

#include "warpweave/Analysis/Formulas.h"
#include "warpweave/Analysis/Guard.h"
#include "warpweave/Transforms/DependentLaunch.h"
#include "warpweave/Transforms/Fusion.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

#include <set>

namespace warpweave::transforms {

#define GEN_PASS_DEF_MERGEPROGRAMS
#include "Transforms/Passes.h.inc"

namespace {

/// Each has a copy of the prologue.
constexpr int64_t kMostSlots = 8;
constexpr int64_t kMostWarps = 8, kRowsOfWarp = 16;
/// 128 registers of each thread.
constexpr int64_t kAccumulatorsOfWarp = 128 * kWarpSize;

/// A merger along one axis, planned on a copy of the kernel.
struct Attempt {
  OwningOpRef<Operation *> copy;
  FailureOr<Kernel> kernel;
  FailureOr<Merger> merger;
  int64_t warps = 0;

  std::pair<size_t, size_t> cost() const {
    return {merger->partings.size(), merger->keys.size()};
  }
};

/// A program that finishes alone keeps the others' accumulators beside its own.
int64_t warpsFor(Merger &merger, int64_t slots) {
  int64_t widest = 0;
  for (auto [value, dim] : merger.parts)
    if (dim != kShared && value.getDefiningOp<DotOp>())
      widest =
          std::max(widest, cast<ShapedType>(value.getType()).getNumElements());
  int64_t held = widest * slots * (merger.partings.empty() ? 1 : 2);
  return std::max(std::min(merger.rows * slots / kRowsOfWarp, kMostWarps),
                  held / kAccumulatorsOfWarp);
}

/// Finds what the keys come from. A search gives as many values as it has
/// places. Where they come from anything else, nothing is known of a run.
void findRuns(Merger &merger, ModuleOp module) {
  SetVector<Value> values = merger.keys;
  SetVector<Value> places, divisors;
  bool isKnown = true;
  for (size_t i = 0; i < values.size(); ++i) {
    Operation *op = values[i].getDefiningOp();
    if (!merger.kernel->varies(values[i]))
      continue;
    if (isa_and_nonnull<WhileOp>(op) && op->getNumOperands() == 2)
      places.insert(op->getOperand(1));
    else if (isa_and_nonnull<DivSIOp, DivUIOp>(op) &&
             op->getOperand(0).getDefiningOp<ProgramIdOp>())
      divisors.insert(op->getOperand(1));
    else if (op && !isa<ProgramIdOp>(op))
      values.insert_range(inputsOf(op));
    else
      isKnown = false;
  }
  Formula all(Formula::Programs, merger.kernel->axis);
  if (!isKnown || places.size() + divisors.size() > 1)
    addFinding(module, "run", Formula().code);
  else if (!places.empty())
    addFinding(module, "run",
               Formula(all, Formula::Divide, Formula::of(places[0])).code);
  else if (!divisors.empty())
    addFinding(module, "period", Formula::of(divisors[0]).code);
}

/// Has the launch compute the keys, if it can: it then knows how many programs
/// run together.
bool listKeys(Merger &merger, ModuleOp module) {
  AffineAnalysis analysis(merger.kernel->function);
  Guard guard(analysis);
  SmallVector<int64_t> keys;
  for (Value key : merger.keys) {
    std::optional<Affine> form =
        key.getType().isInteger() ? analysis.of(key, {}) : std::nullopt;
    if (!form || analysis.variationOf(form->sum) == Variation::Unknown)
      return false;
    keys.push_back(guard.evaluate(form->sum));
  }
  addFinding(module, "key_guard", guard.code);
  addFinding(module, "keys", keys);
  return true;
}

struct MergeProgramsPass : impl::MergeProgramsBase<MergeProgramsPass> {
  using MergeProgramsBase::MergeProgramsBase;

  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    DotOp dot = kernel ? firstLoopDot(kernel) : DotOp();
    if (!dot)
      return;
    std::set<int64_t> axes;
    kernel->walk([&](ProgramIdOp id) { axes.insert(id.axis()); });
    int64_t own = cast<ShapedType>(dot.result().getType()).getShape().end()[-2];
    int64_t slots = std::min(rows / own, kMostSlots);
    Decline decline{getArgument()};
    if (slots < 2 || own < 2 || !llvm::isPowerOf2_64(slots))
      return (void)decline(dot, "dots of " + Twine(own) +
                                    " rows do not stack to " +
                                    Twine(rows.getValue()));

    std::unique_ptr<Attempt> best;
    for (int64_t axis : axes)
      if (auto next = attempt(kernel, axis, slots, Decline::silently());
          next && (!best || next->cost() < best->cost()))
        best = std::move(next);
    if (best)
      return merge(kernel, *best, slots);
    for (int64_t axis : axes)
      attempt(kernel, axis, slots, decline);
  }

  std::unique_ptr<Attempt> attempt(FuncOp kernel, int64_t axis, int64_t slots,
                                   Decline decline) {
    auto plan = std::make_unique<Attempt>();
    plan->copy = IRBuilder::after(kernel).clone(*kernel);
    plan->kernel = Kernel::of(FuncOp(*plan->copy), axis, slots, decline);
    if (failed(plan->kernel) ||
        failed(plan->merger = Merger::of(*plan->kernel, decline)))
      return nullptr;
    for (Operation *loop : llvm::make_first_range(plan->merger->partings)) {
      if (Operation *sum = exact ? findSumOfTwoProducts(loop) : nullptr) {
        (void)decline(sum, "either product of this sum may be fused with it, "
                           "so a copy of the loop could round differently");
        return nullptr;
      }
    }
    plan->warps = warpsFor(*plan->merger, slots);
    if (plan->warps <= kMostWarps)
      return plan;
    (void)decline(plan->kernel->dot, "the stacked accumulators would take " +
                                         Twine(plan->warps) + " warps, and " +
                                         Twine(kMostWarps) +
                                         " may; use fewer rows");
    return nullptr;
  }

  void merge(FuncOp kernel, Attempt &plan, int64_t slots) {
    Block &entry = kernel.body().front();
    waitFirst(kernel);
    Operation *wait = leadingWait(kernel);
    if (wait)
      wait->remove();
    kernel.body().dropAllReferences();
    while (&kernel.body().back() != &entry)
      kernel.body().back().erase();
    entry.clear();
    IRBuilder builder(kernel);
    builder.setInsertionPointToEnd(&entry);
    if (wait)
      builder.insert(wait);
    Merger &merger = *plan.merger;
    int64_t axis = plan.kernel->axis;
    auto arguments = llvm::to_vector_of<Value>(entry.getArguments());
    Value programs = planned ? kernel.addParameter(builder.getI32Type())
                             : builder.numPrograms(axis);
    forEachGroup(builder, merger, arguments, programs, [&](Group &group) {
      writeStacked(builder, merger, group, arguments);
    });
    kernel->walk([&](NumProgramsOp op) {
      if (planned && ProgramIdOp(op).axis() == axis)
        op.result().replaceAllUsesWith(programs);
    });
    builder.make<ReturnOp>({}, {});
    eraseDeadCode(kernel);
    requireGlobalOrder(kernel);
    // A GEMM's runs are short, so the next one's loads go under the epilogue.
    if (!plan.kernel->isChained())
      setLoadsFirst(kernel);
    addFinding(getOperation(), "warps", plan.warps);
    addFinding(getOperation(), "group", {axis, slots});
    bool isGemm = !plan.kernel->isChained() && merger.partings.empty();
    if (!planned || !isGemm || !listKeys(merger, getOperation()))
      findRuns(merger, getOperation());
    report(getArgument(), /*applied=*/true, plan.kernel->dot.getLoc(),
           Twine(slots) + " programs along axis " + Twine(axis) +
               " of the grid run as one, with dots of " +
               Twine(slots * merger.rows) + " rows");
  }
};

} // namespace
} // namespace warpweave::transforms
