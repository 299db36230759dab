#include "Rows.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Formulas.h"
#include "warpweave/Analysis/Programs.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/IR/Loads.h"
#include "warpweave/Transforms/Folding.h"
#include "warpweave/Transforms/Fusion.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"
#include "warpweave/Transforms/Sweeps.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_KEEPROWS
#define GEN_PASS_DEF_MEASUREROWS
#include "Transforms/Passes.h.inc"

namespace {

using Pairs = SmallVector<std::pair<Operation *, LoadOp>>;

/// The stores up to the last loop, each with the loads that it must not reach.
FailureOr<Pairs> findThreats(const Sweep &sweep, Decline decline) {
  Operation *first = sweep.loops.front(), *last = sweep.loops.back();
  if (mayFollowStore(first))
    return decline(sweep.first().loads.front(), "this load may follow a store");
  Pairs pairs;
  auto add = [&](Operation *op) -> LogicalResult {
    if (effectOf(op) < Effect::GlobalWrite || isa<BarrierOp>(op))
      return success();
    if (!isa<StoreOp>(op))
      return decline(op, "this may change the row, or signal another program");
    for (const Row &row : sweep.rows)
      if (!isInPlace(op, row.loads.back()))
        for (LoadOp load : row.loads)
          pairs.emplace_back(op, load);
    return success();
  };
  for (Operation *root = first; root != last->getNextNode();
       root = root->getNextNode())
    if (root->walk([&](Operation *op) { return WalkResult(add(op)); })
            .wasInterrupted())
      return failure();
  return pairs;
}

/// Whether no store reaches a row before its last load, as code ahead of the
/// first loop. Null if the rows cannot be kept.
Value testSweep(FuncOp kernel, const Sweep &sweep, bool exact,
                Decline decline) {
  if (Operation *wait = findWaitForPrograms(kernel)) {
    (void)decline(wait, "programs may wait for each other, so the CTAs on an "
                        "SM must stay as many");
    return {};
  }
  for (ForOp loop : sweep.loops) {
    if (Operation *sum = exact ? findFickleSum(loop) : nullptr) {
      (void)decline(
          sum, "a copy of the loop could fuse this sum with another product");
      return {};
    }
  }
  FailureOr<Pairs> pairs = findThreats(sweep, decline);
  return failed(pairs) ? Value()
                       : testApart(sweep.loops.front(), *pairs, decline);
}

struct KeepRowsPass : impl::KeepRowsBase<KeepRowsPass> {
  using KeepRowsBase::KeepRowsBase;

  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel)
      return;
    Decline decline{getArgument()};
    SmallVector<Row> rows = findRows(kernel);
    if (rows.empty())
      return (void)decline(kernel, "no loop loads what an earlier one did");
    Sweep sweep = Sweep::of(rows, AxisInfo(kernel),
                            bytes ? decline : Decline::silently());
    bool isWhole = bytes && !sweep.rows.empty() && keep(kernel, sweep, decline);
    for (const Row &row : rows)
      if (isAsync && (!isWhole || row.loop() != sweep.loops.front()))
        hintEviction(row);
    eraseDeadCode(kernel);
  }

  void hintEviction(const Row &row) {
    if (!all_of(row.loads, hasNormalEviction))
      return;
    for (LoadOp load : row.loads)
      setEviction(load,
                  load == row.loads.back() ? Eviction::First : Eviction::Last);
    report(getArgument(), /*applied=*/true, row.loads.front()->getLoc(),
           "L2 is asked to hold this row until its last load");
  }

  /// Whether all blocks are known to be kept.
  bool keep(FuncOp kernel, const Sweep &sweep, Decline decline) {
    LoadOp load = sweep.first().loads.front();
    int64_t blocks = bytes / sweep.blockBytes();
    if (!blocks ||
        (blocks + batch) * ctas > INT32_MAX / 2 / sweep.first().step())
      return succeeded(decline(load, "no block of this row fits"));
    int64_t sharers =
        ctas > 1 && succeeded(checkCluster(kernel, sweep, decline)) ? ctas : 1;
    if (std::optional<int64_t> all = sweep.blocks())
      blocks = std::clamp<int64_t>(
          sharers > 1 ? llvm::divideCeil(*all, sharers * batch) * batch : *all,
          1, blocks);
    Value isUnchanged = testSweep(kernel, sweep, exact, decline);
    if (!isUnchanged)
      return false;
    bool isWhole = sweep.blocks().value_or(INT64_MAX) <= blocks * sharers;
    report(getArgument(), /*applied=*/true, load.getLoc(),
           "shared memory keeps " + Twine(blocks) + " blocks of this row for " +
               Twine(sweep.loops.size()) + " loops" +
               (sharers > 1
                    ? ", in each of " + std::to_string(sharers) + " CTAs"
                    : ""));
    if (sharers > 1)
      addFinding(getOperation(), "ctas", sharers);
    for_each(sweep.loops, hideVanishingInits);
    keepSweep(sweep, {blocks, batch, sharers, isAsync}, isUnchanged);
    return isWhole;
  }
};

struct MeasureRowsPass : impl::MeasureRowsBase<MeasureRowsPass> {
  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    SmallVector<Row> rows = kernel ? findRows(kernel) : SmallVector<Row>();
    if (rows.empty())
      return;
    addFinding(getOperation(), "rows");
    Decline quiet = Decline::silently();
    Sweep sweep = Sweep::of(rows, AxisInfo(kernel), quiet);
    if (sweep.rows.empty())
      return;
    bool isTestable = bool(testSweep(kernel, sweep, /*exact=*/false, quiet));
    setApart(kernel);
    if (!testSweep(kernel, sweep, /*exact=*/false, quiet))
      return;
    if (findFoldable(kernel))
      addFinding(getOperation(), "folds");
    if (any_of(sweep.loops, findFickleSum)) {
      roundAddends(kernel);
      // With a constant length, `ptxas` does fuse the quotient.
      bool isCured = !sweep.blocks() && none_of(sweep.loops, findFickleSum);
      addFinding(getOperation(), "fickle", int64_t(isCured));
    }
    int64_t special = 0;
    for (ForOp loop : sweep.loops)
      loop->walk([&](Operation *op) {
        special +=
            isTranscendental(op) && byteSize(op->getResult(0).getType()) >=
                                        byteSize(sweep.first().type());
      });
    addFinding(getOperation(), "blocks",
               Formula::ofTrips(sweep.loops.back()).code);
    addFinding(getOperation(), "sweep",
               {sweep.blockBytes(), int64_t(sweep.loops.size()), special,
                isTestable, succeeded(checkCluster(kernel, sweep, quiet))});
  }
};

} // namespace
} // namespace warpweave::transforms
