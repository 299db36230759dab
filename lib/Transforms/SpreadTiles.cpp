// A persistent kernel's neighbouring tiles go to different CTAs. With a program
// for each tile, they can be merged.
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Guard.h"
#include "warpweave/Analysis/Programs.h"
#include "warpweave/Analysis/Tiling.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/DependentLaunch.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_SPREADTILES
#include "Transforms/Passes.h.inc"

namespace {

template <typename Op> bool isOfFirstAxis(Operation *op) {
  return isa_and_nonnull<Op>(op) && ProgramIdOp(op).axis() == 0;
}

class Spreader {
public:
  Spreader(FuncOp kernel, ForOp loop, Decline decline)
      : kernel(kernel), loop(loop), decline(decline), analysis(kernel),
        guard(analysis) {}

  LogicalResult run() {
    if (failed(checkBounds()) || failed(findCarried()) ||
        failed(checkEffects()) || failed(checkProgramIds()))
      return failure();
    addFinding(moduleOf(kernel), "tiles", guard.evaluate(tiles));
    addFinding(moduleOf(kernel), "tile_guard", guard.code);
    rewrite();
    return success();
  }

private:
  /// The loop takes each tile once if its step is the grid, or if the grid has
  /// a program for each tile.
  LogicalResult checkBounds() {
    std::optional<Affine> upper = analysis.exactly(loop.upper(), {});
    std::optional<Affine> step = analysis.exactly(loop.step(), {});
    if (loop.isUnsigned() ||
        analysis.variationOf(step->sum) != Variation::None ||
        analysis.variationOf(upper->sum) != Variation::None)
      return decline(loop, "the arguments do not give this loop's bounds");
    upper->assumeAllOf(*step);
    tiles = upper->sum;
    upper->ranges.insert(
        {{tiles, 1, INT32_MAX / 2}, {step->sum, 1, INT32_MAX / 2}});
    for (const Range &range : upper->ranges)
      guard.require(range);
    int64_t grid = guard.emit(Guard::Programs, 32, 0);
    int64_t stride = guard.evaluate(step->sum);
    guard.emit(Guard::AtLeast, 0, stride, grid);
    guard.emit(Guard::AtLeast, 0, grid,
               guard.emit(Guard::Minimum, 64, stride, guard.evaluate(tiles)));
    return success();
  }

  /// Triton's tutorial counts the tiles a second time, for the epilogue.
  LogicalResult findCarried() {
    std::optional<Affine> counter = analysis.of(loop.counter(), {});
    for (auto [carried, result] : zip(loop.carried(), loop->getResults())) {
      std::optional<Affine> form =
          carried.getType() == loop.counter().getType() && result.use_empty()
              ? analysis.of(carried, {})
              : std::nullopt;
      Polynomial lead = form ? form->sum - counter->sum : Polynomial();
      if (!form || !(lead == lead.constant()))
        return decline(loop, "this loop carries a value from tile to tile");
      leads.push_back(lead.constant());
    }
    return success();
  }

  LogicalResult checkEffects() {
    Operation *store = nullptr;
    auto check = [&](Operation *op) -> LogicalResult {
      Effect effect = effectOf(op);
      if (isa<GridWaitOp, GridTriggerOp>(op))
        return success();
      if (mayReadSpecialRegister(op) || isa<MakeDescriptorOp>(op) ||
          effect == Effect::Ordered)
        return decline(op, "this is no plain load, store or arithmetic");
      if (effect == Effect::GlobalRead && !loop->isAncestor(op))
        return decline(op, "this load lies outside the loop over tiles");
      if (effect == Effect::GlobalRead && !isApart(op))
        return decline(op, "this load may follow an earlier tile's store; add "
                           "`apart` to the schedule");
      if (effect != Effect::GlobalWrite)
        return success();
      if (std::exchange(store, op) || op->getParentOp() != loop ||
          !isa<StoreOp>(op) || !isMatrixAccess(op))
        return decline(op, "this is not a tile's one store of a matrix");
      return requireDisjoint(op);
    };
    return failure(
        kernel.body()
            .walk([&](Operation *op) { return WalkResult(check(op)); })
            .wasInterrupted());
  }

  /// A program's tiles will run in any order.
  LogicalResult requireDisjoint(Operation *store) {
    FailureOr<Tiling> tiling = Tiling::of(store, analysis, decline);
    if (failed(tiling))
      return failure();
    const Dimension &rows = tiling->dimensions.front();
    const Dimension &columns = tiling->dimensions.back();
    Polynomial start = rows.coordinate * rows.stride + columns.coordinate;
    if (tiling->dimensions.size() > 2 || !analysis.changesIn(start, loop) ||
        analysis.variationOf(start) == Variation::Unknown ||
        !analysis.isMultiple(rows.coordinate, rows.block) ||
        !analysis.isMultiple(columns.coordinate, columns.block))
      return decline(store, "two tiles may store to the same elements");
    Polynomial end = columns.bounds.empty() ? columns.coordinate + columns.block
                                            : columns.bounds.front();
    tiling->ranges.insert({{columns.coordinate, 0, Range::kFar},
                           {rows.stride - end, 0, Range::kFar}});
    for (const Range &range : tiling->ranges)
      guard.require(range);
    guard.emit(Guard::Distinct, 0, guard.evaluate(start));
    return success();
  }

  LogicalResult checkProgramIds() {
    SmallVector<Value> used;
    loop.body().walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (isDefinedOutside(operand, loop))
          used.push_back(operand);
      if (isa<ProgramIdOp, NumProgramsOp>(op))
        used.push_back(op->getResult(0));
    });
    for (Value value : dependenciesOf(used))
      if (Operation *op = value.getDefiningOp();
          isOfFirstAxis<ProgramIdOp>(op) || isOfFirstAxis<NumProgramsOp>(op))
        return decline(op, "a tile depends on the program that takes it");
    return success();
  }

  void rewrite() {
    IRBuilder builder(loop);
    Value tile = loop.lower();
    loop.counter().replaceAllUsesWith(tile);
    for (auto [carried, lead] : zip(loop.carried(), leads))
      carried.replaceAllUsesWith(
          builder.binary<AddIOp>(tile, builder.constant(lead, tile.getType())));
    loop.yield()->erase();
    loop->getBlock()->getOperations().splice(loop->getIterator(),
                                             loop.body().getOperations());
    loop->erase();
    eraseDeadCode(kernel);
  }

  FuncOp kernel;
  ForOp loop;
  Decline decline;
  AffineAnalysis analysis;
  Guard guard;
  Polynomial tiles;
  /// What each carried value is ahead of the counter.
  SmallVector<int64_t> leads;
};

struct SpreadTilesPass : impl::SpreadTilesBase<SpreadTilesPass> {
  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel)
      return;
    for (Operation &op : kernel.body().front()) {
      auto loop = dyn_cast<ForOp>(&op);
      if (!loop || !containsMma(loop) ||
          !isOfFirstAxis<ProgramIdOp>(loop.lower().getDefiningOp()))
        continue;
      Location location = loop.getLoc();
      if (succeeded(Spreader(kernel, loop, Decline(getArgument())).run()))
        report(getArgument(), /*applied=*/true, location,
               "each tile of this loop gets a program of its own");
      return;
    }
  }
};

} // namespace
} // namespace warpweave::transforms
