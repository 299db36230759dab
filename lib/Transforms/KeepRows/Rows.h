// Loads by which several loops, one after another, read the same blocks.
#pragma once

#include "warpweave/Analysis/AxisInfo.h"
#include "warpweave/IR/Builder.h"
#include "warpweave/Report.h"

namespace warpweave::transforms {

/// The loops have one upper bound and one step, and counters that meet.
struct Row {
  /// In program order, with one from each loop.
  SmallVector<LoadOp> loads;
  /// The least of the loops' lower bounds.
  Value lower;
  /// What the first loop carries for the addresses and the mask.
  SmallVector<BlockArgument> carried;

  ForOp loop() const { return ForOp(loads.front()->getParentOp()); }
  int64_t step() const { return *constantInteger(loop().step()); }
  RankedTensorType type() const {
    return cast<RankedTensorType>(loads.front()->getResult(0).getType());
  }
};

/// Those of the kernel's outermost loops.
SmallVector<Row> findRows(FuncOp kernel);

/// The rows that one loop loads first, and that shared memory can keep.
struct Sweep {
  static Sweep of(ArrayRef<Row> rows, const AxisInfo &axes, Decline decline);

  SmallVector<Row> rows;
  /// The elements of a copy, for each row.
  SmallVector<int64_t> widths;
  /// In program order.
  SmallVector<ForOp> loops;

  const Row &first() const { return rows.front(); }
  int64_t blockBytes() const;
  /// None if the arguments decide.
  std::optional<int64_t> blocks() const;
};

struct Room {
  /// A CTA has room for `blocks`, and takes a multiple of `batch`.
  int64_t blocks, batch;
  /// Of a cluster.
  int64_t ctas;
  bool isAsync;
};

/// With `isUnchanged` false, the program keeps nothing.
void keepSweep(const Sweep &sweep, Room room, Value isUnchanged);

/// The counter's values whose blocks a CTA keeps.
struct Window {
  Value begin, end;
  /// Those that the whole cluster keeps.
  Value lower, upper;
};

/// Whether the CTAs of a cluster can divide the sweep's iterations.
LogicalResult checkCluster(FuncOp kernel, const Sweep &sweep, Decline decline);

/// Has the CTAs of a cluster run one program between them.
class Cluster {
public:
  Cluster(FuncOp kernel, int64_t ctas, int64_t blocks);

  /// `own` is a copy of `loop` over this CTA's window. Gives what `loop`
  /// carries after all windows.
  ValueRange combine(ForOp own, ForOp loop, const Window &window);
  /// Leaves all other stores to the first CTA, and divides the grid.
  void finish();

  Value rank;

private:
  FuncOp kernel;
  int64_t ctas, blocks;
  bool hasMet = false;
  DenseSet<Operation *> divided;
};

} // namespace warpweave::transforms
