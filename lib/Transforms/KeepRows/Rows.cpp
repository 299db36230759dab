#include "Rows.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Iterations.h"

namespace warpweave::transforms {
namespace {

/// Compares values of two loops, in iterations with equal counters.
class Likeness {
public:
  Likeness(ForOp first, ForOp second) : first(first), second(second) {}

  bool holds(Value a, Value b) {
    if (!a || !b || a.getType() != b.getType())
      return a == b;
    if ((a == b && isDefinedOutside(a, first)) ||
        (a == first.counter() && b == second.counter()) ||
        !assumed.insert({a, b}).second)
      return true;
    if (isCarried(a, first) && isCarried(b, second)) {
      unsigned at = positionOf(a), other = positionOf(b);
      carried.insert(cast<BlockArgument>(a));
      return first.lower() == second.lower() &&
             holds(first.inits()[at], second.inits()[other]) &&
             holds(first.yield()->getOperand(at),
                   second.yield()->getOperand(other));
    }
    Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
    return x && y && isHoistable(x) && x->getName() == y->getName() &&
           x->getAttrDictionary() == y->getAttrDictionary() &&
           x->getPropertiesAsAttribute() == y->getPropertiesAsAttribute() &&
           x->getNumOperands() == y->getNumOperands() &&
           all_of(zip(x->getOperands(), y->getOperands()), [&](auto pair) {
             return holds(std::get<0>(pair), std::get<1>(pair));
           });
  }

  SetVector<BlockArgument> carried;

private:
  static bool isCarried(Value value, ForOp loop) {
    return llvm::is_contained(loop.carried(), value);
  }

  ForOp first, second;
  DenseSet<std::pair<Value, Value>> assumed;
};

/// Adds the load if it reads the row again.
bool join(Row &row, LoadOp load) {
  ForOp first = row.loop(), loop(load->getParentOp());
  std::optional<int64_t> ours = constantInteger(row.lower),
                         its = constantInteger(loop.lower());
  bool meets = loop.lower() == row.lower ||
               (ours && its && *ours % row.step() == *its % row.step());
  Likeness like(first, loop);
  LoadOp model = row.loads.front();
  if (row.loads.back()->getParentOp() == loop ||
      first->getBlock() != loop->getBlock() || first.step() != loop.step() ||
      !meets || !like.holds(first.upper(), loop.upper()) ||
      !like.holds(model.pointer(), load.pointer()) ||
      !like.holds(model.mask(), load.mask()))
    return false;
  row.loads.push_back(load);
  row.carried = like.carried.takeVector();
  if (its < ours)
    row.lower = loop.lower();
  return true;
}

/// In elements; 0 if the row cannot be copied asynchronously.
int64_t copyWidth(const Row &row, const AxisInfo &axes) {
  Layout layout(row.type().getEncoding());
  if (layout.kind() != Layout::Blocked ||
      !row.type().getElementType().isIntOrFloat() ||
      elementBits(row.type()) < 8)
    return 0;
  int64_t dim = layout.integers("order")[0];
  int64_t bytes = byteSize(row.type().getElementType());
  int64_t width =
      std::min({axes.vectorWidth(row.loads.front(), dim),
                layout.integers("sizePerThread")[dim], kWidestCopy / bytes});
  return width * bytes < kNarrowestCopy ? 0 : width;
}

} // namespace

SmallVector<Row> findRows(FuncOp kernel) {
  SmallVector<Row> rows;
  kernel->walk([&](LoadOp load) {
    auto loop = dyn_cast<ForOp>(load->getParentOp());
    if (!loop || loopAround(loop) || !Iterations::canCount(loop) ||
        load.isVolatile() || !isa<RankedTensorType>(load.result().getType()))
      return;
    if (none_of(rows, [&](Row &row) { return join(row, load); }))
      rows.push_back({{load}, loop.lower(), {}});
  });
  llvm::erase_if(rows, [](const Row &row) { return row.loads.size() < 2; });
  // What all programs load, such as a weight, stays in L2.
  auto isCommon = [](const Row &row) {
    return !dependsOn<ProgramIdOp>(row.loads.front()->getOperand(0));
  };
  if (!all_of(rows, isCommon))
    llvm::erase_if(rows, isCommon);
  return rows;
}

Sweep Sweep::of(ArrayRef<Row> rows, const AxisInfo &axes, Decline decline) {
  Sweep sweep;
  for (const Row &row : rows) {
    int64_t width = copyWidth(row, axes);
    if (!width)
      (void)decline(row.loads.front(),
                    "fewer than 4 bytes of this row are provably "
                    "adjacent, aligned and under one mask");
    if (!width || elementBits(row.lower.getType()) < 32 ||
        (!sweep.rows.empty() && (row.loop() != sweep.first().loop() ||
                                 row.lower != sweep.first().lower)))
      continue;
    sweep.rows.push_back(row);
    sweep.widths.push_back(width);
    for (LoadOp load : row.loads)
      if (ForOp loop(load->getParentOp());
          !llvm::is_contained(sweep.loops, loop))
        sweep.loops.push_back(loop);
  }
  llvm::sort(sweep.loops,
             [](ForOp a, ForOp b) { return a->isBeforeInBlock(b); });
  return sweep;
}

int64_t Sweep::blockBytes() const {
  int64_t bytes = 0;
  for (const Row &row : rows)
    bytes += byteSize(row.type());
  return bytes;
}

std::optional<int64_t> Sweep::blocks() const {
  std::optional<int64_t> most;
  for (ForOp loop : loops)
    most = std::max(most, tripCount(loop));
  return most;
}

} // namespace warpweave::transforms
